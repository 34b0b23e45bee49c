payload:
    command:
        - opencode
    credentials:
        Logins: null
        Values: {}
    env:
        - TZ=Europe/Kyiv
        - BOXBUILD_NETWORK=allowlist
        - OPENCODE_DISABLE_MODELS_FETCH=1
        - http_proxy=http://127.0.0.1:31280
        - HTTP_PROXY=http://127.0.0.1:31280
        - https_proxy=http://127.0.0.1:31280
        - HTTPS_PROXY=http://127.0.0.1:31280
        - no_proxy=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - NO_PROXY=localhost,.localhost,127.0.0.1,::1,0.0.0.0,box
        - OPENCODE_CONFIG_CONTENT={"instructions":["/usr/share/boxbuild/allowlist.md"]}
    files:
        - certificates
        - time-zone
    warnings: null
plan:
    agent: opencode
    box:
        command:
            - /bin/sh
            - -c
            - mkdir -p -- "$1" && cd -- "$1" && shift && exec "$@"; exit 125
            - boxbuild
            - /workspace/node_modules/a
            - /usr/local/libexec/boxbuild/entrypoint
        confinement:
            limits:
                cpuShares: 1024
                cpus: 0
                memory: 4294967296
                pids: 1024
        dir: /workspace
        env:
            - BOXBUILD_GATEWAY=1
            - BOXBUILD_PRIVATE=/home/box/.cargo:/workspace/node_modules
            - BOXBUILD_GATE=/tmp/.boxbuild-relay=60
        files:
            - name: certificates
              target: /usr/local/share/ca-certificates/boxbuild-host.crt
            - name: time-zone
              target: /usr/share/zoneinfo/Europe/Kyiv
        hostname: box
        hosts:
            - box:127.0.0.1
        image: box:1
        lowPorts: true
        mounts:
            - dir: true
              readOnly: true
              source: /state/view
              target: /mnt/boxbuild/git
            - source: /src/shop
              target: /workspace
            - readOnly: true
              source: /src/data
              target: /data
            - source: /src/shop/ci
              target: /workspace/ci
            - readOnly: true
              source: /src/shop/ci/deploy.sh
              target: /workspace/ci/deploy.sh
            - source: /src/shop/env
              target: /workspace/env
            - dir: true
              source: /src/shop/.git
              target: /workspace/.git
            - readOnly: true
              source: /state/config
              target: /workspace/.git/config
            - source: /src/shop/models
              target: /workspace/models
            - readOnly: true
              source: /src/shop/models/large
              target: /workspace/models/large
            - readOnly: true
              source: /state/empty
              target: /workspace/env/local
            - readOnly: true
              source: /state/empty
              target: /workspace/keys/id_rsa
            - dir: true
              readOnly: true
              source: /state/empty
              target: /workspace/plans
            - source: boxbuild-state-v1-3cb8c763ca500a39-501
              target: /var/lib/box
              volume: true
            - source: boxbuild-state-v1-3cb8c763ca500a39-501-private-6a0c21253bd46924
              target: /mnt/boxbuild/private/0
              volume: true
            - noCopy: true
              source: boxbuild-state-v1-3cb8c763ca500a39-501-private-6a0c21253bd46924
              target: /home/box/.cargo
              volume: true
            - source: boxbuild-state-v1-3cb8c763ca500a39-501-private-c17c01252657613e
              target: /mnt/boxbuild/private/1
              volume: true
            - noCopy: true
              source: boxbuild-state-v1-3cb8c763ca500a39-501-private-c17c01252657613e
              target: /workspace/node_modules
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
    variables:
        - TZ
    workspace:
        covers:
            - readOnly: true
              source: /state/empty
              target: /workspace/env/local
            - readOnly: true
              source: /state/empty
              target: /workspace/keys/id_rsa
            - dir: true
              readOnly: true
              source: /state/empty
              target: /workspace/plans
        folders:
            - source: /src/shop
              target: /workspace
            - readOnly: true
              source: /src/data
              target: /data
        git:
            - dir: true
              source: /src/shop/.git
              target: /workspace/.git
            - readOnly: true
              source: /state/config
              target: /workspace/.git/config
            - readOnly: true
              source: /src/shop/plans/.git/config
              target: /workspace/plans/.git/config
        hidden:
            - /workspace/env/local
            - /workspace/keys/id_rsa
            - /workspace/plans
        hide:
            files:
                - /src/shop/env/local
        private:
            - /home/box/.cargo
            - /workspace/node_modules
            - /workspace/plans/.venv
