payload:
    command: null
    credentials:
        Logins: null
        Values: {}
    env:
        - TZ=Europe/Kyiv
        - BOXBUILD_NETWORK=allowlist
        - OPENCODE_DISABLE_MODELS_FETCH=1
        - http_proxy=http://127.0.0.1:31280
        - HTTP_PROXY=http://127.0.0.1:31280
        - https_proxy=http://127.0.0.1:31280
        - HTTPS_PROXY=http://127.0.0.1:31280
        - no_proxy=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - NO_PROXY=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - OPENCODE_CONFIG_CONTENT={"instructions":["/usr/share/boxbuild/allowlist.md"]}
    files:
        - certificates
        - editor-entrypoint
        - editor-profile
        - editor-start
        - gateway.json
        - resolver
        - time-zone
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
            - BOXBUILD_PRIVATE=/home/box/.cargo:/workspace/node_modules
            - WORKSPACE_ID=box-shop
        files:
            - name: certificates
              target: /usr/local/share/ca-certificates/boxbuild-host.crt
            - name: time-zone
              target: /usr/share/zoneinfo/Europe/Kyiv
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
            - readOnly: true
              source: /src/data
              target: /data
            - source: /src/shop/ci
              target: /workspace/ci
            - readOnly: true
              source: /src/shop/ci/deploy.sh
              target: /workspace/ci/deploy.sh
            - source: /src/shop/env
              target: /workspace/env
            - readOnly: true
              source: /state/empty
              target: /workspace/env/local
            - readOnly: true
              source: /state/empty
              target: /workspace/keys/id_rsa
            - dir: true
              readOnly: true
              source: /state/empty
              target: /workspace/plans
            - source: state
              target: /var/lib/box
              volume: true
            - source: state-private-6a0c21253bd46924
              target: /mnt/boxbuild/private/0
              volume: true
            - noCopy: true
              source: state-private-6a0c21253bd46924
              target: /home/box/.cargo
              volume: true
            - source: state-private-c17c01252657613e
              target: /mnt/boxbuild/private/1
              volume: true
            - noCopy: true
              source: state-private-c17c01252657613e
              target: /workspace/node_modules
              volume: true
        network: none
        resolver: 127.0.0.1
        user: "501:20"
    command: []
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
                - changes: true
                  name: certificates
                  target: /etc/boxbuild/certificates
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
            - TZ
    imageId: sha256:1d
    kind: editor
    network:
        agentLogin:
            - opencode.ai:443
        mode: allowlist
        provider:
            name: opencode
        proxy: true
    v: 1
    variables:
        - TZ
    workspace:
        covers:
            - readOnly: true
              source: /state/empty
              target: /workspace/env/local
            - readOnly: true
              source: /state/empty
              target: /workspace/keys/id_rsa
            - dir: true
              readOnly: true
              source: /state/empty
              target: /workspace/plans
        folders:
            - source: /src/shop
              target: /workspace
            - readOnly: true
              source: /src/data
              target: /data
        hidden:
            - /workspace/env/local
            - /workspace/keys/id_rsa
            - /workspace/plans
        hide:
            files:
                - /src/shop/env/local
        private:
            - /home/box/.cargo
            - /workspace/node_modules
            - /workspace/plans/.venv
