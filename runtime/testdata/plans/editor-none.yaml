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
        - editor-entrypoint
        - editor-profile
        - editor-start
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
        entrypoint:
            - /bin/sh
            - /mnt/boxbuild/editor/entrypoint
            - /usr/local/libexec/boxbuild/entrypoint
        env:
            - WORKSPACE_ID=box-shop
        files:
            - name: editor-start
              target: /mnt/boxbuild/editor/start
            - name: editor-entrypoint
              target: /mnt/boxbuild/editor/entrypoint
            - name: editor-profile
              target: /etc/profile.d/zz-boxbuild-editor.sh
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
        mounts:
            - source: /src/shop
              target: /workspace
            - source: state
              target: /var/lib/box
              volume: true
        network: none
        user: "501:20"
    command:
        - curl
        - -u
        - ${OPENCODE_API_KEY}
    export:
        idleMemory: 838860800
        referenced:
            - https_proxy
    imageId: sha256:1d
    kind: editor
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
