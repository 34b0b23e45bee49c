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
        confinement:
            limits:
                cpuShares: 1024
                cpus: 0
                memory: 4294967296
                pids: 1024
        dir: /workspace
        hostname: box
        hosts:
            - host.docker.internal:host-gateway
        image: box:1
        mounts:
            - source: boxbuild-state-v1-3cb8c763ca500a39-501
              target: /var/lib/box
              volume: true
            - noCopy: true
              source: boxbuild-clone-v1-c1
              target: /workspace
              volume: true
        ownNetwork: true
        user: "501:20"
    command:
        - opencode
    imageId: sha256:1d
    kind: run
    name: boxbuild-run-1
    network:
        mode: open
        provider:
            name: opencode
    v: 1
    workspace: {}
