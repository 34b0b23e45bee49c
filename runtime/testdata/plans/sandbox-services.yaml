keeper of db:
    confinement:
        limits:
            cpuShares: 1024
            cpus: 0
            memory: 4294967296
            pids: 1024
    entrypoint:
        - /usr/local/libexec/boxbuild/helper
        - keep
        - "2"
    image: sha256:1d
    keepLogs: true
    mounts:
        - source: boxbuild-state-v1-6c43df135a998cf7-service-db.image
          target: /var/tmp/data
          volume: true
    networkOf: boxbuild-shop-1
    user: 1000:1000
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
    files: null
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
            - WORKSPACE_ID=shop
            - BOXBUILD_GATE=/tmp/.boxbuild-services=240
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
        keepLogs: true
        lowPorts: true
        mounts:
            - source: /src/shop
              target: /workspace/shop
            - source: ""
              target: /var/lib/box
              volume: true
            - source: ""
              target: /workspace
              volume: true
        network: none
        resolver: 127.0.0.1
        user: "501:20"
    command: []
    gate:
        services: true
    imageId: sha256:1d
    kind: sandbox
    name: boxbuild-shop-1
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
        image: sha256:1d
        owner: 5a
    v: 1
    workspace:
        folders:
            - source: /src/shop
              target: /workspace/shop
server of cache:
    command:
        - /usr/local/libexec/boxbuild/helper
        - serve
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
    image: sha256:1d
    keepLogs: true
    mounts:
        - source: boxbuild-state-v1-6c43df135a998cf7-service-cache.command
          target: /var/lib/box
          volume: true
    networkOf: boxbuild-shop-1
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
          source: boxbuild-state-v1-6c43df135a998cf7-service-db.image
          target: /data
          volume: true
    networkOf: boxbuild-shop-1
    processesOf: boxbuild-service-6c43df135a998cf7-db.keeper
    tmpfs:
        /run: rw,nosuid,nodev,size=16m,mode=1777
    user: 1000:1000
waiter:
    - /usr/local/libexec/boxbuild/helper
    - open-for-services
    - /tmp/.boxbuild-services
    - "120"
    - '11211::'
    - '3306::'
