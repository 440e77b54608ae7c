apiVersion: apps/v1
kind: Deployment
metadata:
  name: onehop
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: { app.kubernetes.io/name: onehop }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: onehop }
    spec:
      # Or the Service of the same name would set ONEHOP_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The drain, and then up to 25 s for requests that are under way.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: onehop }
      initContainers:
        # The compiled kernels must be in a writable folder.
        - name: kernels
          image: onehop
          command: [cp, -R, /kernels/., /copy]
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 64Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kernels, mountPath: /copy }
      containers:
        - name: onehop
          image: onehop
          args: [serve]
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - { name: ONEHOP_STATE, value: "redis://onehop-log" }
            # Serves on after SIGTERM, until every node has stopped sending it requests.
            - { name: ONEHOP_DRAIN_SECONDS, value: "10" }
            - name: ONEHOP_READ_KEY
              valueFrom:
                secretKeyRef: { name: onehop, key: read-key }
            - name: ONEHOP_WRITE_KEY
              valueFrom:
                secretKeyRef: { name: onehop, key: write-key }
            - name: ONEHOP_STATE_PASSWORD
              valueFrom:
                secretKeyRef: { name: onehop, key: log-password }
          # One worker takes one core. The second is for compaction and for loading a new version.
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi }
          # The port opens once the models are warm and the log is replayed. This allows five minutes.
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: kernels, mountPath: /kernels }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: onehop-models, readOnly: true }
        - { name: kernels, emptyDir: { sizeLimit: 256Mi } }
        - { name: tmp, emptyDir: { sizeLimit: 256Mi } }
---
apiVersion: v1
kind: Service
metadata:
  name: onehop
spec:
  selector: { app.kubernetes.io/name: onehop }
  ports:
    - { name: http, port: 8000, targetPort: http }
