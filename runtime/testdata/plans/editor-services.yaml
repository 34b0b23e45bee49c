payload:
    command: null
    credentials:
        Logins: null
        Values: {}
    env:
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
            hostname: gateway
            hosts:
                - host.docker.internal:host-gateway
            image: ""
            lowPorts: true
            tmpfs:
                /run/boxbuild: rw,nosuid,nodev,size=8m,mode=1777
            user: 1000:1000
        idleMemory: 838860800
    imageId: sha256:1d
    kind: editor
    network:
        agentLogin:
            - opencode.ai:443
        mode: allowlist
        provider:
            name: opencode
        proxy: true
    services:
        all:
            cache:
                command:
                    - memcached
                port: 11211
                stop: 15
            db:
                data: /data
                env:
                    NAME: shop
                image: db:8
                port: 3306
                stop: 2
        image: box:1
    v: 1
    workspace:
        folders:
            - source: /src/shop
              target: /workspace
server of cache:
    command:
        - /usr/local/libexec/boxbuild/helper
        - run
        - "15"
        - ""
        - ""
        - ""
        - memcached
    confinement:
        limits:
            cpuShares: 1024
            cpus: 0
            memory: 4294967296
            pids: 1024
    entrypoint:
        - /usr/local/libexec/boxbuild/entrypoint
    env:
        - BOXBUILD_SERVICE=cache
        - PORT=11211
    image: box:1
    keepLogs: true
    mounts:
        - source: service-cache-command
          target: /var/lib/box
          volume: true
    user: 1000:1000
server of db:
    confinement:
        limits:
            cpuShares: 1024
            cpus: 0
            memory: 4294967296
            pids: 1024
    env:
        - NAME=shop
    image: db:8
    keepLogs: true
    mounts:
        - noCopy: true
          source: service-db-image
          target: /data
          volume: true
    tmpfs:
        /run: rw,nosuid,nodev,size=16m,mode=1777
    user: 1000:1000
waiter:
    - /usr/local/libexec/boxbuild/helper
    - await-services
    - "120"
    - '11211::'
    - '3306::'
