payload:
    command:
        - curl
        - -u
        - s3cret-key
    credentials:
        Logins: null
        Values: {}
    env:
        - OPENCODE_API_KEY=s3cret-key
        - https_proxy=http://me:s3cret@proxy.example
    files: null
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
    kind: pod
    network:
        mode: open
        provider:
            name: opencode
    v: 1
    variables:
        - OPENCODE_API_KEY
        - https_proxy
    workspace: {}
