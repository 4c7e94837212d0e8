# A hub with its database and nodes. docs/shares.md says how to make the Secret that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [postgres.yaml, hub.yaml, nodes.yaml]
labels:
  - pairs: {app.kubernetes.io/name: throng}
    includeSelectors: true
images:
  - name: throng
    newName: throng
    newTag: 0.1.0
