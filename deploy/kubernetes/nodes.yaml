# A standing fleet. Grow it with `kubectl scale deployment throng-node --replicas 20`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: throng-node
spec:
  replicas: 4
  selector:
    matchLabels: {app.kubernetes.io/component: node}
  template:
    metadata:
      labels: {app.kubernetes.io/component: node}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: node}
      containers:
        - name: node
          image: throng
          args: [node, "http://throng-hub:8700", --name, $(POD), --label, host=$(HOST), --threads, $(CORES)]
          env:
            - name: THRONG_TOKEN
              valueFrom:
                secretKeyRef: {name: throng, key: node-token}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: HOST
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: CORES
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          # A limit on CPU would throttle the generator, which shows as latency.
          resources:
            requests: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
