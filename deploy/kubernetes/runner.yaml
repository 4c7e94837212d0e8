# All that `--on kubernetes` needs in its namespace. Bind it with
#   kubectl create rolebinding throng-runner --role throng-runner --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: throng-runner
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
