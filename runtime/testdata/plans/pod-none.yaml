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
            - WORKSPACE_ID=box-shop
        files:
            - name: time-zone
              target: /usr/share/zoneinfo/Host
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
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
    command:
        - curl
        - -u
        - ${OPENCODE_API_KEY}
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
        referenced:
            - https_proxy
    kind: pod
    network:
        mode: none
        provider:
            name: opencode
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace: {}
