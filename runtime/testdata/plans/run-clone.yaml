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
        env:
            - BOXBUILD_GATEWAY=1
            - BOXBUILD_GATE=/tmp/.boxbuild-relay=60
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
        lowPorts: true
        mounts:
            - source: boxbuild-state-v1-3cb8c763ca500a39-501
              target: /var/lib/box
              volume: true
            - noCopy: true
              source: boxbuild-clone-v1-c1
              target: /workspace
              volume: true
        network: none
        resolver: 127.0.0.1
        user: "501:20"
    command:
        - opencode
    gate:
        relay: true
    imageId: sha256:1d
    kind: run
    name: boxbuild-run-1
    network:
        agentLogin:
            - opencode.ai:443
        mode: allowlist
        provider:
            name: opencode
        proxy: true
    v: 1
    workspace: {}
