payload:
    command:
        - curl
        - -u
        - s3cret-key
    credentials:
        Logins: null
        Values: {}
    env:
        - BOXBUILD_NETWORK=none
        - OPENCODE_DISABLE_MODELS_FETCH=1
        - OPENCODE_API_KEY=boxbuild-placeholder-the-gateway-holds-the-key
    files: null
    warnings: null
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
            - box:127.0.0.1
        image: box:1
        mounts:
            - source: /src/shop
              target: /workspace
            - source: boxbuild-state-v1-3cb8c763ca500a39-501
              target: /var/lib/box
              volume: true
        network: none
        user: "501:20"
    command:
        - curl
        - -u
        - ${OPENCODE_API_KEY}
    imageId: sha256:1d
    kind: run
    name: boxbuild-run-1
    network:
        mode: none
        provider:
            name: opencode
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace:
        folders:
            - source: /src/shop
              target: /workspace
