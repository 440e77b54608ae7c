# kubectl apply -k deploy/kubernetes, after the steps in docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - models.yaml
  - replicas.yaml
  - scaling.yaml
  - log.yaml
configMapGenerator:
  - name: onehop-log
    files: [log-server.sh]
images:
  # The image that you built and pushed.
  - name: onehop
    newName: registry.invalid/onehop
    newTag: 0.1.0
