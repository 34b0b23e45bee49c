payload:
    command:
        - curl
        - -u
        - s3cret-key
    credentials:
        Logins: null
        Values:
            OPENCODE_API_KEY: s3cret-key
    env:
        - https_proxy=http://me:s3cret@proxy.example
        - OPENCODE_API_KEY=boxbuild-placeholder-the-gateway-holds-the-key
        - OPENCODE_CONFIG_CONTENT={"provider":{"opencode-go":{"options":{"baseURL":"http://127.0.0.1:31281/~go"}},"opencode":{"options":{"baseURL":"http://127.0.0.1:31281"}}}}
    files:
        - editor-entrypoint
        - editor-profile
        - editor-start
        - gateway.json
    warnings: null
plan:
    agent: opencode
    box:
        command:
            - /usr/local/libexec/boxbuild/helper
            - sandbox
            - /usr/local/libexec/boxbuild/helper
            - restart
            - accept
            - "31282"
            - /tmp/.boxbuild-relay
        confinement:
            limits:
                cpuShares: 1024
                cpus: 0
                memory: 4294967296
                pids: 1024
        dir: /workspace
        entrypoint:
            - /bin/sh
            - /mnt/boxbuild/editor/entrypoint
            - /usr/local/libexec/boxbuild/entrypoint
        env:
            - BOXBUILD_FORWARD_PORTS=31300=8000
            - WORKSPACE_ID=box-shop
        files:
            - name: editor-start
              target: /mnt/boxbuild/editor/start
            - name: editor-entrypoint
              target: /mnt/boxbuild/editor/entrypoint
            - name: editor-profile
              target: /etc/profile.d/zz-boxbuild-editor.sh
        hostname: box
        hosts:
            - host.docker.internal:host-gateway
        image: box:1
        mounts:
            - source: /src/shop
              target: /workspace
            - source: state
              target: /var/lib/box
              volume: true
        ports:
            - box: 31300
              host: 127.0.0.1:8001
        user: "501:20"
    command:
        - curl
        - -u
        - ${OPENCODE_API_KEY}
    export:
        gateway:
            confinement:
                limits:
                    cpuShares: 1024
                    cpus: 0
                    memory: 536870912
                    pids: 1024
            entrypoint:
                - /boxbuild
                - gateway
                - --has-keeper
            files:
                - changes: true
                  name: gateway.json
                  target: /etc/boxbuild/gateway.json
            hostname: gateway
            hosts:
                - host.docker.internal:host-gateway
            image: ""
            lowPorts: true
            tmpfs:
                /run/boxbuild: rw,nosuid,nodev,size=8m,mode=1777
            user: 1000:1000
        idleMemory: 838860800
        referenced:
            - https_proxy
    imageId: sha256:1d
    kind: editor
    network:
        hasKey: true
        mode: open
        open: true
        provider:
            name: opencode
        relaysProvider: true
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace:
        folders:
            - source: /src/shop
              target: /workspace
