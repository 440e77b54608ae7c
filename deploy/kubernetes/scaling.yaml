apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: onehop
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: onehop }
  minReplicas: 3
  maxReplicas: 20
  metrics:
    # Of the one core requested: a worker's latency climbs steeply as that core fills.
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
      policies:
        - { type: Pods, value: 1, periodSeconds: 60 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onehop
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: onehop }
