payload:
    command:
        - /bin/sh
        - -c
        - ': >/tmp/.boxbuild-setup; exec sleep infinity'
        - boxbuild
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
        - gateway.json
        - time-zone
    warnings: null
plan:
    agent: opencode
    box:
        command:
            - /usr/local/libexec/boxbuild/helper
            - sandbox
        confinement:
            limits:
                cpuShares: 1024
                cpus: 0
                memory: 4294967296
                pids: 1024
        dir: /workspace
        env:
            - BOXBUILD_GATEWAY=1
            - WORKSPACE_ID=box-shop
        files:
            - name: time-zone
              target: /usr/share/zoneinfo/Host
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
        lowPorts: true
        mounts:
            - source: workspace
              target: /workspace
              volume: true
            - source: state
              target: /var/lib/box
              volume: true
        network: none
        resolver: 127.0.0.1
        user: "501:20"
    command: []
    export:
        changing:
            - NODE_USE_ENV_PROXY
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
            files:
                - changes: true
                  name: gateway.json
                  target: /etc/boxbuild/gateway.json
            hostname: gateway
            image: ""
            lowPorts: true
            user: 1000:1000
        idleMemory: 838860800
        probes:
            - 31282
            - 53
            - 80
            - 443
    kind: pod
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
    workspace: {}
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
