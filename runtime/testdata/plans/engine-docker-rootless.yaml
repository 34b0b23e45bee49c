keeper of db:
    confinement:
        limits:
            cpuShares: 1024
            cpus: 0
            memory: 4294967296
            pids: 1024
        noSwapLimit: true
    entrypoint:
        - /usr/local/libexec/boxbuild/helper
        - keep
        - "2"
    image: sha256:1d
    keepLogs: true
    mounts:
        - source: boxbuild-state-v1-3cb8c763ca500a39-service-db.image
          target: /var/tmp/data
          volume: true
    networkOf: boxbuild-run-1
    user: 1000:1000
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
    files: null
    warnings:
        - this engine cannot enforce the swap limit; 'boxbuild doctor' tells how to change that
        - this engine shows your files as root's, so the box runs as uid 0, which on the host is you, with no capabilities; Spec.User=0 silences this note
plan:
    agent: opencode
    box:
        confinement:
            limits:
                cpuShares: 1024
                cpus: 0
                memory: 4294967296
                pids: 1024
            noSwapLimit: true
        dir: /workspace
        env:
            - BOXBUILD_FORWARD_PORTS=31300=8000
            - BOXBUILD_GATE=/tmp/.boxbuild-services=240 /tmp/.boxbuild-relay=60
        hostname: box
        hosts:
            - host.docker.internal:host-gateway
        image: box:1
        mounts:
            - source: /src/shop
              target: /workspace
            - source: boxbuild-state-v1-3cb8c763ca500a39-0
              target: /var/lib/box
              volume: true
        ownNetwork: true
        ports:
            - box: 31300
              host: 127.0.0.1:8001
        user: "0:0"
    command:
        - curl
        - -u
        - ${OPENCODE_API_KEY}
    gate:
        relay: true
        services: true
    imageId: sha256:1d
    kind: run
    name: boxbuild-run-1
    network:
        hasKey: true
        mode: open
        open: true
        provider:
            name: opencode
        relaysProvider: true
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
        owner: /src/shop
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace:
        folders:
            - source: /src/shop
              target: /workspace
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
        noSwapLimit: true
    entrypoint:
        - /usr/local/libexec/boxbuild/entrypoint
    env:
        - BOXBUILD_SERVICE=cache
        - PORT=11211
    image: sha256:1d
    keepLogs: true
    mounts:
        - source: boxbuild-state-v1-3cb8c763ca500a39-service-cache.command
          target: /var/lib/box
          volume: true
    networkOf: boxbuild-run-1
    user: 1000:1000
server of db:
    confinement:
        limits:
            cpuShares: 1024
            cpus: 0
            memory: 4294967296
            pids: 1024
        noSwapLimit: true
    env:
        - NAME=shop
    image: db:8
    keepLogs: true
    mounts:
        - noCopy: true
          source: boxbuild-state-v1-3cb8c763ca500a39-service-db.image
          target: /data
          volume: true
    networkOf: boxbuild-run-1
    processesOf: boxbuild-service-3cb8c763ca500a39-db.keeper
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
