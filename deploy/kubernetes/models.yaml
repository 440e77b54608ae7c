# The model repository. Training writes versions here, and every replica mounts it read-only.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: onehop-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
