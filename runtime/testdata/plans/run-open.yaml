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
        env:
            - BOXBUILD_FORWARD_PORTS=31300=8000
            - BOXBUILD_GATE=/tmp/.boxbuild-relay=60
        hostname: box
        hosts:
            - host.docker.internal:host-gateway
        image: box:1
        mounts:
            - source: /src/shop
              target: /workspace
            - source: boxbuild-state-v1-3cb8c763ca500a39-501
              target: /var/lib/box
              volume: true
        ownNetwork: true
        ports:
            - box: 31300
              host: 127.0.0.1:8001
        user: "501:20"
    command:
        - curl
        - -u
        - ${OPENCODE_API_KEY}
    gate:
        relay: true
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
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace:
        folders:
            - source: /src/shop
              target: /workspace
