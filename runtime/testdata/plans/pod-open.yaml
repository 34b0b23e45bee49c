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
        image: box:1
        mounts:
            - source: workspace
              target: /workspace
              volume: true
            - source: state
              target: /var/lib/box
              volume: true
        ports:
            - box: 8000
              host: 127.0.0.1:8001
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
        referenced:
            - https_proxy
    kind: pod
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
    workspace: {}
