# Written by 'boxbuild export devcontainer', format 1.
name: box-shop-d4bd622d1988688d
services:
  box:
    cap_drop:
      - ALL
    command:
      - "/usr/local/libexec/boxbuild/sandbox-main"
      - "sleep"
      - "infinity"
    cpu_shares: 1024
    environment:
      - "GIT_USER_EMAIL=sample@example.com"
      - "GIT_USER_NAME=Sample"
      - "NPM_CONFIG_REGISTRY=http://127.0.0.1:18901/npm"
      - "OPENCODE_API_KEY"
      - "PIP_INDEX_URL=http://127.0.0.1:18901/simple"
      - "UV_DEFAULT_INDEX=http://127.0.0.1:18901/simple"
      - "BOXBUILD_NETWORK=none"
      - "OPENCODE_DISABLE_MODELS_FETCH=1"
      - "BOXBUILD_PRIVATE=/home/box/.cargo:/home/box/.cursor-server:/home/box/.devcontainer:/home/box/.vscode-server:/home/box/.vscode-server-insiders:/home/box/.vscodium-server:/workspace/node_modules"
      - "WORKSPACE_ID=box-shop"
    extra_hosts:
      - "box:127.0.0.1"
    hostname: box
    image: "boxbuild:debian-13-4488a48fc7c6098a"
    init: true
    ipc: private
    mem_limit: 1073741824
    memswap_limit: 1073741824
    network_mode: "none"
    pids_limit: 1024
    pull_policy: never
    read_only: true
    restart: "no"
    security_opt:
      - no-new-privileges
    shm_size: 268435456
    tmpfs:
      - "/tmp:rw,exec,nosuid,nodev,size=128m,mode=1777"
    user: "1000:1000"
    volumes:
      - target: "/var/tmp"
        type: volume
      - bind:
          create_host_path: false
        source: "/tmp/boxbuild-release/shop"
        target: "/workspace"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/shop/boxbuild.toml"
        target: "/workspace/boxbuild.toml"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/shop/boxbuild.lock"
        target: "/workspace/boxbuild.lock"
        type: bind
      - bind:
          create_host_path: false
        source: "/tmp/boxbuild-release/shop/.git"
        target: "/workspace/.git"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/shop/.git/config"
        target: "/workspace/.git/config"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/state/boxbuild/mounts-v1/e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
        target: "/workspace/.env.local"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/state/boxbuild/mounts-v1/folder-3319e568a8ab7b77df2e38070921e6c15a738bfba553b5c5b0d6869792521b6d"
        target: "/workspace/notes"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/data"
        target: "/data"
        type: bind
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/state/boxbuild/mounts-v1/415ee90ed60c3ed51796cc4d0c3fc549587b1509cfbc8ad2149e40e46594616d"
        target: "/usr/local/share/ca-certificates/boxbuild-host.crt"
        type: bind
      - source: "state"
        target: "/var/lib/box"
        type: volume
      - source: "state-private-6a0c21253bd46924"
        target: "/mnt/boxbuild/private/0"
        type: volume
      - source: "state-private-6a0c21253bd46924"
        target: "/home/box/.cargo"
        type: volume
        volume:
          nocopy: true
      - source: "state-private-4026776ac180fe91"
        target: "/mnt/boxbuild/private/1"
        type: volume
      - source: "state-private-4026776ac180fe91"
        target: "/home/box/.cursor-server"
        type: volume
        volume:
          nocopy: true
      - source: "state-private-2a4439421ed94a7c"
        target: "/mnt/boxbuild/private/2"
        type: volume
      - source: "state-private-2a4439421ed94a7c"
        target: "/home/box/.devcontainer"
        type: volume
        volume:
          nocopy: true
      - source: "state-private-a8e848ad9ce5a8a7"
        target: "/mnt/boxbuild/private/3"
        type: volume
      - source: "state-private-a8e848ad9ce5a8a7"
        target: "/home/box/.vscode-server"
        type: volume
        volume:
          nocopy: true
      - source: "state-private-f98c02f76229e623"
        target: "/mnt/boxbuild/private/4"
        type: volume
      - source: "state-private-f98c02f76229e623"
        target: "/home/box/.vscode-server-insiders"
        type: volume
        volume:
          nocopy: true
      - source: "state-private-30f372fe2c95a859"
        target: "/mnt/boxbuild/private/5"
        type: volume
      - source: "state-private-30f372fe2c95a859"
        target: "/home/box/.vscodium-server"
        type: volume
        volume:
          nocopy: true
      - source: "state-private-c17c01252657613e"
        target: "/mnt/boxbuild/private/6"
        type: volume
      - source: "state-private-c17c01252657613e"
        target: "/workspace/node_modules"
        type: volume
        volume:
          nocopy: true
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/state/boxbuild/mounts-v1/83a7b6c30b3eac33d021b29bdfa106f3604a255fcccdef97779e33bb45952651"
        target: "/mnt/boxbuild/services"
        type: bind
    working_dir: /workspace
  service-files:
    cap_drop:
      - ALL
    command:
      - "/bin/sh"
      - "/mnt/boxbuild/services"
      - "run"
      - "15"
      - ""
      - ""
      - ""
      - "sh"
      - "-c"
      - "echo start >>starts; exec python3 -m http.server $$PORT"
    cpu_shares: 1024
    entrypoint:
      - "/usr/local/libexec/boxbuild/entrypoint"
    environment:
      - "BOXBUILD_SERVICE=files"
      - "PORT=9000"
    image: "boxbuild:debian-13-4488a48fc7c6098a"
    init: true
    ipc: private
    mem_limit: 1073741824
    memswap_limit: 1073741824
    network_mode: service:box
    pids_limit: 1024
    pull_policy: never
    read_only: true
    restart: "no"
    security_opt:
      - no-new-privileges
    shm_size: 268435456
    stop_grace_period: 25s
    tmpfs:
      - "/tmp:rw,exec,nosuid,nodev,size=128m,mode=1777"
    user: "1000:1000"
    volumes:
      - target: "/var/tmp"
        type: volume
      - bind:
          create_host_path: false
        read_only: true
        source: "/tmp/boxbuild-release/state/boxbuild/mounts-v1/83a7b6c30b3eac33d021b29bdfa106f3604a255fcccdef97779e33bb45952651"
        target: "/mnt/boxbuild/services"
        type: bind
      - source: "service-files-command"
        target: "/var/lib/box"
        type: volume
volumes:
  service-files-command: {}
  state: {}
  state-private-2a4439421ed94a7c: {}
  state-private-6a0c21253bd46924: {}
  state-private-30f372fe2c95a859: {}
  state-private-4026776ac180fe91: {}
  state-private-a8e848ad9ce5a8a7: {}
  state-private-c17c01252657613e: {}
  state-private-f98c02f76229e623: {}
