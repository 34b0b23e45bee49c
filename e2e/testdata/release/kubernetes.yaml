# Written by 'boxbuild export kubernetes'.
# What differs from 'boxbuild run':
#   - the NetworkPolicy holds only if the cluster's network plugin enforces policies; other policies can add to it, and none blocks the Pod's own node
#   - a NetworkPolicy admits addresses and no names, so these stay blocked: host.docker.internal:18903, models.example:443, the Python index. Admit their addresses with --allow RANGE:PORT, or those of a proxy that you name in HTTPS_PROXY
#   - there is no gateway, so the box can read the provider's real key, and no connection is logged
#   - nothing is mounted at "/data", since the cluster does not have "/tmp/boxbuild-release/data"; add a volume of the cluster's
#   - nothing in the workspace is hidden or read-only: it starts empty, and the box can read and change all that you copy in
#   - a Pod cannot ask for the limit of 1024 processes; set podPidsLimit in the kubelets' configuration
#   - a Pod cannot refuse swap; it has none unless the kubelet's swapBehavior is LimitedSwap
#   - a Pod's volumes cannot be nosuid or nodev; with no capability and no new privileges, the box can use neither
#   - the services share the box's System V IPC, have no init, and are started again if they end; each reserves 100m of a processor, whatever the box's weight
# To use it:
#   kubectl create secret generic shop-keys --from-env-file FILE   # with OPENCODE_API_KEY
#   kubectl apply -f MANIFESTS
#   kubectl wait --for condition=Ready --timeout 10m pod/shop
#   git archive HEAD | kubectl exec -i shop -c box -- tar -x --no-overwrite-dir
#   kubectl exec -it shop -c box -- /usr/local/libexec/boxbuild/entrypoint opencode
#   kubectl delete pod shop   # the claims stay; 'delete -f' removes them too
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/instance: "shop"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "shop"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: "shop"
      app.kubernetes.io/name: boxbuild
  policyTypes:
    - Ingress
    - Egress
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/instance: "shop"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "shop-workspace"
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: "10Gi"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/instance: "shop"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "shop-state"
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: "10Gi"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/instance: "shop"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "shop-service-files-command"
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: "10Gi"
---
apiVersion: v1
data:
  services: |
    """:"
    exec /usr/bin/python3 -IS "$0" "$@"
    """

    # Ties services to their box, through the network namespace, which is all that they
    # share. sh starts this file, so that 'pkill -f python' does not match the box's init.
    #
    #   gate SECONDS COMMAND...   in the box: hold the command until 'ready' has ended
    #   ready SECONDS PROBE...    in the box: wait for the ports, and open the gate
    #   serve OPTIONS COMMAND...  in a service: run it for as long as the box lives
    #   keep SIGNAL               around an image's processes: end them with the box
    #
    # Where an orchestrator ties them together, it runs the parts that need no box:
    #
    #   wait SECONDS PROBE...     'ready' with no gate
    #   run OPTIONS COMMAND...    'serve' until it is told to stop

    import contextlib
    import os
    import socket
    import sys
    import time
    from signal import (
        SIG_DFL,
        SIG_IGN,
        SIGALRM,
        SIGINT,
        SIGKILL,
        SIGPIPE,
        SIGTERM,
        SIGXFSZ,
        alarm,
        signal,
    )

    # The box listens on LIFE and never accepts, so its end resets every connection.
    LIFE = "\0boxbuild-life"
    GATE = "\0boxbuild-gate"
    GRACE = 20
    STATE = "/var/lib/box"


    def listen(address: str) -> socket.socket:
        server = socket.socket(socket.AF_UNIX)
        server.bind(address)
        server.listen(64)
        return server


    def connect(address: str) -> socket.socket:
        for _ in range(6000):
            client = socket.socket(socket.AF_UNIX)
            if client.connect_ex(address) == 0:
                return client
            client.close()
            time.sleep(0.01)
        sys.exit("boxbuild: the box has ended")


    def become(command: list[str]) -> None:
        for number in SIGPIPE, SIGXFSZ:
            signal(number, SIG_DFL)
        try:
            os.execvp(command[0], command)
        except OSError as error:
            print(f"boxbuild: cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
            os._exit(127)


    def gate(seconds: str, *command: str) -> None:
        life, opened = listen(LIFE), listen(GATE)
        # The command holds it, and so does a process of its own: either may lose it.
        os.dup2(life.fileno(), 200)
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
        os.posix_spawn(
            "/usr/bin/setsid", ["setsid", "--fork", "/bin/sleep", "infinity"], {}, file_actions=quiet
        )
        os.wait()
        opened.settimeout(int(seconds))
        try:
            opened.accept()
        except TimeoutError:
            print(
                "boxbuild: the services did not start, so the command was not started", file=sys.stderr
            )
            sys.exit(125)
        become(list(command))


    def answers(family: int, host: str, probe: str) -> bool:
        port, greeting, busy = probe.split(":")
        with contextlib.suppress(OSError), socket.socket(family) as client:
            client.settimeout(5)
            client.connect((host, int(port)))
            # With no listener, Linux may connect a socket to itself.
            if client.getsockname() == client.getpeername():
                return False
            if not greeting:
                return True
            client.sendall(bytes.fromhex(greeting))
            answer = b""
            while len(answer) < 1 << 16 and (more := client.recv(4096)):
                answer += more
                if bytes.fromhex(busy) in answer:
                    return False
            return bool(answer)
        return False


    def silent_port(seconds: str, *probes: str) -> str | None:
        deadline = time.monotonic() + int(seconds)
        for probe in probes:
            while not answers(socket.AF_INET, "127.0.0.1", probe) and not answers(
                socket.AF_INET6, "::1", probe
            ):
                if time.monotonic() > deadline:
                    return probe.split(":")[0]
                time.sleep(0.02)
            # Said first, since a short command may end the box before this process ends.
            print("ready", flush=True)
        return None


    def wait(seconds: str, *probes: str) -> None:
        if port := silent_port(seconds, *probes):
            sys.exit(f"boxbuild: no service answered on port {port} in {seconds} seconds; see its log")


    def ready(seconds: str, *probes: str) -> None:
        if silent_port(seconds, *probes):
            sys.exit(1)
        connect(GATE)


    def await_box(life: socket.socket) -> None:
        with contextlib.suppress(OSError):
            life.recv(1)


    def check_version(package: str, show: str) -> None:
        with os.popen(show) as output:
            words = output.read().replace("=", " ").split()
        major = next((word.split(".")[0] for word in words if word[0].isdigit()), None)
        if major is None:
            sys.exit(f"boxbuild: the box's image has no working {package}; add it as a conda package")
        if not os.path.isdir("data"):
            with open("version", "w") as file:
                print(major, file=file, flush=True)
                os.fsync(file)
        with open("version") as file:
            made_by = file.read().strip()
        if made_by != major:
            sys.exit(
                f"boxbuild: the data is of {package} {made_by}, and the box has {package} {major}.\n"
                f"Nothing was changed. To keep or export it: boxbuild add conda:{package}={made_by}\n"
                f"To start empty: boxbuild reset services {os.environ['BOXBUILD_SERVICE']}"
            )


    def make_data(setup: str) -> None:
        """Makes the folder whole or not at all."""
        if os.system(f"rm -rf data.new && mkdir -m 700 data.new && cd data.new && {setup or ':'}") != 0:
            sys.exit("boxbuild: the data folder could not be set up")
        os.rename("data.new", "data")


    def serve(*options: str) -> None:
        life = connect(LIFE)
        if os.fork() == 0:
            await_box(life)
            os.kill(os.getppid(), SIGTERM)
            os._exit(0)
        run(*options)


    def run(stop: str, package: str, show_version: str, setup: str, *command: str) -> None:
        os.chdir(STATE)
        if package:
            check_version(package, show_version)
        if not os.path.isdir("data"):
            make_data(setup)
        os.chdir("data")
        os.environ["PWD"] = os.getcwd()
        server = os.fork()
        if server == 0:
            os.setsid()
            become(list(command))
        asked = False

        def on_term(*_: object) -> None:
            nonlocal asked
            if not asked:
                asked = True
                alarm(GRACE)
                # A preset's server stops its own children. A script may not.
                os.kill(server if package else -server, int(stop))

        signal(SIGTERM, on_term)
        signal(SIGALRM, lambda *_: os.kill(server, SIGKILL))
        # With no init above it, this process also inherits the server's orphans.
        while (ended := os.wait())[0] != server:
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        if asked and code == -int(stop):
            code = 0
        elif code == 0 and not asked:
            sys.exit("boxbuild: the command has ended; a service must stay in the foreground")
        sys.exit(code if code >= 0 else 128 - code)


    def guests() -> list[int]:
        """Lists the processes that the engine has started beside this container's init."""
        found = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{name}/status", "rb") as status:
                if name != "1" and b"\nPPid:\t0\n" in status.read():
                    found.append(int(name))
        return found


    def keep(stop: str) -> None:
        signal(SIGTERM, lambda *_: sys.exit())
        try:
            await_box(connect(LIFE))
        finally:
            signal(SIGTERM, SIG_IGN)
            for pid in guests():
                with contextlib.suppress(OSError):
                    os.kill(pid, int(stop))
            # The end of this process kills whatever is left.
            deadline = time.monotonic() + GRACE
            while guests() and time.monotonic() < deadline:
                time.sleep(0.02)


    signal(SIGINT, SIG_DFL)
    globals()[sys.argv[1]](*sys.argv[2:])
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/instance: "shop"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "shop-files"
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/instance: "shop"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "shop"
spec:
  automountServiceAccountToken: false
  containers:
    - args:
        - "/usr/local/libexec/boxbuild/sandbox-main"
        - "sleep"
        - "infinity"
      env:
        - name: "BOXBUILD_NETWORK"
          value: "allowlist"
        - name: "OPENCODE_API_KEY"
          valueFrom:
            secretKeyRef:
              key: "OPENCODE_API_KEY"
              name: "shop-keys"
              optional: true
        - name: "OPENCODE_DISABLE_MODELS_FETCH"
          value: "1"
        - name: "OPENCODE_CONFIG_CONTENT"
          value: "{\"provider\":{\"opencode\":{\"options\":{\"baseURL\":\"https://models.example/v1\"}}}}"
        - name: "BOXBUILD_PRIVATE"
          value: "/home/box/.cargo"
        - name: "WORKSPACE_ID"
          value: "shop"
      image: "127.0.0.1:18904/box:1@sha256:4ed1deb1a64c3ca60a540543af903e3c6a7e70a6927a5f60135a93d1425a7649"
      name: box
      resources:
        limits:
          memory: "1Gi"
        requests:
          cpu: "1000m"
          memory: "800Mi"
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
        readOnlyRootFilesystem: true
        runAsGroup: 1000
        runAsUser: 1000
      volumeMounts:
        - mountPath: "/dev/shm"
          name: box-dev-shm
        - mountPath: "/tmp"
          name: box-tmp
        - mountPath: "/var/tmp"
          name: box-var-tmp
        - mountPath: "/workspace"
          name: workspace
        - mountPath: "/var/lib/box"
          name: state
        - mountPath: "/mnt/boxbuild/private/0"
          name: state
          subPath: private-6a0c21253bd46924
        - mountPath: "/home/box/.cargo"
          name: state
          subPath: private-6a0c21253bd46924
      workingDir: /workspace
  enableServiceLinks: false
  hostname: box
  initContainers:
    - args:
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
      command:
        - "/usr/local/libexec/boxbuild/entrypoint"
      env:
        - name: "BOXBUILD_SERVICE"
          value: "files"
        - name: "PORT"
          value: "9000"
      image: "127.0.0.1:18904/box:1@sha256:4ed1deb1a64c3ca60a540543af903e3c6a7e70a6927a5f60135a93d1425a7649"
      name: service-files
      resources:
        limits:
          memory: "1Gi"
        requests:
          cpu: "100m"
          memory: "128Mi"
      restartPolicy: Always
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
        readOnlyRootFilesystem: true
        runAsGroup: 1000
        runAsUser: 1000
      volumeMounts:
        - mountPath: "/dev/shm"
          name: service-files-dev-shm
        - mountPath: "/tmp"
          name: service-files-tmp
        - mountPath: "/var/tmp"
          name: service-files-var-tmp
        - mountPath: "/mnt/boxbuild/services"
          name: files
          readOnly: true
          subPath: services
        - mountPath: "/var/lib/box"
          name: service-files-command
    - command:
        - "/bin/sh"
        - "/mnt/boxbuild/services"
        - "wait"
        - "120"
        - "9000::"
      image: "127.0.0.1:18904/box:1@sha256:4ed1deb1a64c3ca60a540543af903e3c6a7e70a6927a5f60135a93d1425a7649"
      name: await-services
      resources:
        limits:
          memory: "1Gi"
        requests:
          cpu: "100m"
          memory: "128Mi"
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
            - ALL
        readOnlyRootFilesystem: true
        runAsGroup: 1000
        runAsUser: 1000
      volumeMounts:
        - mountPath: "/dev/shm"
          name: await-services-dev-shm
        - mountPath: "/tmp"
          name: await-services-tmp
        - mountPath: "/var/tmp"
          name: await-services-var-tmp
        - mountPath: "/mnt/boxbuild/services"
          name: files
          readOnly: true
          subPath: services
  nodeSelector:
    kubernetes.io/arch: "amd64"
    kubernetes.io/os: linux
  restartPolicy: Never
  securityContext:
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  volumes:
    - emptyDir:
        medium: Memory
        sizeLimit: "256Mi"
      name: box-dev-shm
    - emptyDir:
        medium: Memory
        sizeLimit: "128Mi"
      name: box-tmp
    - emptyDir: {}
      name: box-var-tmp
    - name: workspace
      persistentVolumeClaim:
        claimName: "shop-workspace"
    - name: state
      persistentVolumeClaim:
        claimName: "shop-state"
    - emptyDir:
        medium: Memory
        sizeLimit: "256Mi"
      name: service-files-dev-shm
    - emptyDir:
        medium: Memory
        sizeLimit: "128Mi"
      name: service-files-tmp
    - emptyDir: {}
      name: service-files-var-tmp
    - configMap:
        name: "shop-files"
      name: files
    - name: service-files-command
      persistentVolumeClaim:
        claimName: "shop-service-files-command"
    - emptyDir:
        medium: Memory
        sizeLimit: "256Mi"
      name: await-services-dev-shm
    - emptyDir:
        medium: Memory
        sizeLimit: "128Mi"
      name: await-services-tmp
    - emptyDir: {}
      name: await-services-var-tmp
