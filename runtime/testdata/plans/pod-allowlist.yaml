payload:
    command:
        - curl
        - -u
        - s3cret-key
    credentials:
        Logins:
            - Authorization: Basic bWU6czNjcmV0
              Prefix: https://index.example/simple
        Values:
            OPENCODE_API_KEY: s3cret-key
    env:
        - BOXBUILD_NETWORK=allowlist
        - OPENCODE_DISABLE_MODELS_FETCH=1
        - OPENCODE_API_KEY=boxbuild-placeholder-the-gateway-holds-the-key
        - http_proxy=http://127.0.0.1:31280
        - HTTP_PROXY=http://127.0.0.1:31280
        - https_proxy=http://127.0.0.1:31280
        - HTTPS_PROXY=http://127.0.0.1:31280
        - no_proxy=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - NO_PROXY=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - OPENCODE_CONFIG_CONTENT={"provider":{"opencode-go":{"options":{"baseURL":"http://127.0.0.1:31281/~go"}},"opencode":{"options":{"baseURL":"http://127.0.0.1:31281"}}},"instructions":["/usr/share/boxbuild/allowlist.md"]}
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
            ports:
                - box: 8001
                  host: 127.0.0.1:8001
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
        allow:
            - '*.example.com'
            - db.example:5432
        hasKey: true
        mode: allowlist
        ports:
            - box: 8000
              host: 127.0.0.1:8001
        provider:
            name: opencode
        proxy: true
        relaysProvider: true
        sources:
            - kind: python
              url: https://index.example/simple
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace: {}
