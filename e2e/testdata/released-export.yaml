# The policy and the claims are as the release 9bbc65d exported them, for a box "old" with the
# private folder ~/.cargo, the command service "files" and the image service "my_search".
# The Pod stands in for that release's, and leaves data where its containers did.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/instance: "old"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "old"
spec:
  egress:
    - {}
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: "old"
      app.kubernetes.io/name: boxbuild
  policyTypes:
    - Ingress
    - Egress
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/instance: "old"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "old-workspace"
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
    app.kubernetes.io/instance: "old"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "old-state"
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
    app.kubernetes.io/instance: "old"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "old-service-files-command"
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
    app.kubernetes.io/instance: "old"
    app.kubernetes.io/managed-by: boxbuild
    app.kubernetes.io/name: boxbuild
    boxbuild.export: v1
  name: "old-service-my-search-image-036367598c677429"
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: "10Gi"
---
apiVersion: v1
kind: Pod
metadata:
  name: "old"
spec:
  automountServiceAccountToken: false
  imagePullSecrets: [{name: login}]
  restartPolicy: Never
  securityContext: {fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: box
      image: IMAGE
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      command:
        - /busybox
        - sh
        - -ec
        - |
          for folder in /workspace /var/lib/box /home/box/.cargo; do echo "released $folder" >$folder/kept; done
          for folder in /mnt/data/files/data /mnt/data/my_search/data; do /busybox mkdir -m 700 $folder; echo released >$folder/starts; done
      volumeMounts:
        - {name: workspace, mountPath: /workspace}
        - {name: state, mountPath: /var/lib/box}
        - {name: state, mountPath: /home/box/.cargo, subPath: private-6a0c21253bd46924}
        - {name: files, mountPath: /mnt/data/files}
        - {name: search, mountPath: /mnt/data/my_search}
  volumes:
    - {name: workspace, persistentVolumeClaim: {claimName: old-workspace}}
    - {name: state, persistentVolumeClaim: {claimName: old-state}}
    - {name: files, persistentVolumeClaim: {claimName: old-service-files-command}}
    - {name: search, persistentVolumeClaim: {claimName: old-service-my-search-image-036367598c677429}}
