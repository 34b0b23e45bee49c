payload:
    command: null
    credentials:
        Logins: null
        Values: {}
    env:
        - TZ=Europe/Kyiv
    files:
        - certificates
        - time-zone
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
        env:
            - BOXBUILD_PRIVATE=/home/box/.cargo:/workspace/node_modules
            - WORKSPACE_ID=box-shop
        files:
            - name: certificates
              target: /usr/local/share/ca-certificates/boxbuild-host.crt
            - name: time-zone
              target: /usr/share/zoneinfo/Europe/Kyiv
        hostname: box
        hosts:
            - host.docker.internal:host-gateway
        image: box:1
        mounts:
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
            - source: /src/shop/keys
              target: /workspace/keys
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
            - source: state
              target: /var/lib/box
              volume: true
            - source: state-private-6a0c21253bd46924
              target: /mnt/boxbuild/private/0
              volume: true
            - noCopy: true
              source: state-private-6a0c21253bd46924
              target: /home/box/.cargo
              volume: true
            - source: state-private-c17c01252657613e
              target: /mnt/boxbuild/private/1
              volume: true
            - noCopy: true
              source: state-private-c17c01252657613e
              target: /workspace/node_modules
              volume: true
        user: "501:20"
    command: []
    imageId: sha256:1d
    kind: editor
    network:
        mode: open
        provider:
            name: opencode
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
