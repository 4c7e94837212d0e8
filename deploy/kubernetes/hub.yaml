# Two hubs, either of which may die. Behind an Ingress with TLS, add --behind-proxy and --url https://YOUR_NAME.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: throng-hub
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: hub}
  template:
    metadata:
      labels: {app.kubernetes.io/component: hub}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hub
          image: throng
          args: [hub, --listen, "0.0.0.0:8700"]
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: throng, key: postgres-password}
            - name: THRONG_STORE
              value: postgres://throng:$(POSTGRES_PASSWORD)@throng-postgres/throng
            - name: THRONG_TOKEN
              valueFrom:
                secretKeyRef: {name: throng, key: admin-token}
            - name: THRONG_HUB_KEY
              valueFrom:
                secretKeyRef: {name: throng, key: hub-key}
          ports:
            - {name: http, containerPort: 8700}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: throng-hub
spec:
  selector: {app.kubernetes.io/component: hub}
  ports:
    - {name: http, port: 8700, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: throng-hub
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: hub}
