payload:
    command:
        - curl
        - -u
        - s3cret-key
    credentials:
        Logins:
            - Authorization: Basic bWU6czNjcmV0
              Prefix: https://index.example/simple
        Values:
            OPENCODE_API_KEY: s3cret-key
    env:
        - BOXBUILD_NETWORK=allowlist
        - OPENCODE_DISABLE_MODELS_FETCH=1
        - OPENCODE_API_KEY=boxbuild-placeholder-the-gateway-holds-the-key
        - http_proxy=http://127.0.0.1:31280
        - HTTP_PROXY=http://127.0.0.1:31280
        - https_proxy=http://127.0.0.1:31280
        - HTTPS_PROXY=http://127.0.0.1:31280
        - no_proxy=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - NO_PROXY=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - OPENCODE_CONFIG_CONTENT={"provider":{"opencode-go":{"options":{"baseURL":"http://127.0.0.1:31281/~go"}},"opencode":{"options":{"baseURL":"http://127.0.0.1:31281"}}},"instructions":["/usr/share/boxbuild/allowlist.md"]}
    files:
        - editor-entrypoint
        - editor-profile
        - editor-start
        - gateway.json
        - resolver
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
            - BOXBUILD_GATEWAY=1
            - WORKSPACE_ID=box-shop
        files:
            - name: editor-start
              target: /mnt/boxbuild/editor/start
            - name: editor-entrypoint
              target: /mnt/boxbuild/editor/entrypoint
            - name: editor-profile
              target: /etc/profile.d/zz-boxbuild-editor.sh
            - name: resolver
              target: /etc/resolv.conf
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
        lowPorts: true
        mounts:
            - source: /src/shop
              target: /workspace
            - source: state
              target: /var/lib/box
              volume: true
        network: none
        resolver: 127.0.0.1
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
            ports:
                - box: 31300
                  host: 127.0.0.1:8001
            tmpfs:
                /run/boxbuild: rw,nosuid,nodev,size=8m,mode=1777
            user: 1000:1000
        idleMemory: 838860800
        referenced:
            - https_proxy
    imageId: sha256:1d
    kind: editor
    network:
        allow:
            - '*.example.com'
            - db.example:5432
        hasKey: true
        mode: allowlist
        ports:
            - box: 8000
              host: 0.0.0.0:31300
        provider:
            name: opencode
        proxy: true
        relaysProvider: true
        sources:
            - kind: python
              url: https://index.example/simple
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace:
        folders:
            - source: /src/shop
              target: /workspace
