apiVersion: apps/v1
kind: Deployment
metadata: {name: deskhand-api}
spec:
  replicas: 2
  selector: {matchLabels: {app: deskhand-api}}
  template:
    metadata: {labels: {app: deskhand-api}}
    spec:
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: deskhand
          args: [api, --host, 0.0.0.0, --port, "8420"]
          envFrom:
            - configMapRef: {name: deskhand}
            - secretRef: {name: deskhand}
            - secretRef: {name: deskhand-api}
          # Requests keep coming for a moment after a pod is told to end.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          readinessProbe: {httpGet: {path: "/healthz?ready=true", port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: deskhand}
spec:
  selector: {app: deskhand-api}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: deskhand-api}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: deskhand-api}}
