payload:
    command: null
    credentials:
        Logins: null
        Values: {}
    env: null
    files: null
    warnings:
        - /src/data is not mounted at /data, since a box with a private clone gets no folder of the host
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
            - WORKSPACE_ID=shop
        hostname: box
        hosts:
            - host.docker.internal:host-gateway
        image: box:1
        keepLogs: true
        mounts:
            - source: ""
              target: /var/lib/box
              volume: true
            - source: ""
              target: /workspace
              volume: true
            - noCopy: true
              source: boxbuild-clone-v1-c1
              target: /workspace/shop
              volume: true
        ownNetwork: true
        user: "501:20"
    command: []
    imageId: sha256:1d
    kind: sandbox
    name: boxbuild-shop-1
    network:
        mode: open
        provider:
            name: opencode
    v: 1
    workspace: {}
