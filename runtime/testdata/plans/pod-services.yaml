payload:
    command: null
    credentials:
        Logins: null
        Values: {}
    env: null
    files: null
    warnings: null
plan:
    agent: opencode
    box:
        command:
            - /usr/local/libexec/boxbuild/helper
            - sandbox
            - sleep
            - infinity
        confinement:
            limits:
                cpuShares: 1024
                cpus: 0
                memory: 4294967296
                pids: 1024
        dir: /workspace
        env:
            - WORKSPACE_ID=box-shop
        hostname: box
        image: box:1
        mounts:
            - source: workspace
              target: /workspace
              volume: true
            - source: state
              target: /var/lib/box
              volume: true
        user: "501:20"
    command: []
    kind: pod
    network:
        mode: open
        provider:
            name: opencode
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
