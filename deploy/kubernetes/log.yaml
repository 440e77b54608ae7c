# One log server with no stand-by, since a failover could lose writes. Reads go on while it restarts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: onehop-log
spec:
  serviceName: onehop-log
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: onehop-log }
  template:
    metadata:
      labels: { app.kubernetes.io/name: onehop-log }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.2-bookworm
          command: [sh, /config/log-server.sh]
          workingDir: /data
          ports:
            - { name: redis, containerPort: 6379 }
          env:
            # Half the memory limit: rewriting the append-only file takes the rest.
            - { name: LOG_MAXMEMORY, value: 512mb }
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: onehop, key: log-password }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { memory: 1Gi }
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli ping | grep -q PONG"]
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            tcpSocket: { port: redis }
            periodSeconds: 10
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /config, readOnly: true }
      volumes:
        - name: config
          configMap: { name: onehop-log }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
---
apiVersion: v1
kind: Service
metadata:
  name: onehop-log
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: onehop-log }
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: onehop-log
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: onehop-log }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: onehop }
        # For jobs of your own that export the graph or score tables.
        - podSelector:
            matchLabels: { onehop-log-client: "true" }
      ports:
        - { port: redis }
