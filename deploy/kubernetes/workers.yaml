# scaling.yaml sets the replicas.
apiVersion: apps/v1
kind: Deployment
metadata: {name: deskhand-runs}
spec:
  selector: {matchLabels: {app: deskhand-runs}}
  template:
    metadata: {labels: {app: deskhand-runs}}
    spec:
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: deskhand
          args: [worker, --role, runs, --host, 0.0.0.0, --port, "8420"]
          envFrom:
            - configMapRef: {name: deskhand}
            - secretRef: {name: deskhand}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 500m, memory: 384Mi}, limits: {memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deskhand-models}
spec:
  selector: {matchLabels: {app: deskhand-models}}
  template:
    metadata: {labels: {app: deskhand-models}}
    spec:
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: deskhand
          args: [worker, --role, models, --host, 0.0.0.0, --port, "8420"]
          envFrom:
            - configMapRef: {name: deskhand}
            - secretRef: {name: deskhand}
            - secretRef: {name: deskhand-models, optional: true}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deskhand-browsers}
spec:
  selector: {matchLabels: {app: deskhand-browsers}}
  template:
    metadata: {labels: {app: deskhand-browsers}}
    spec:
      # Chromium's sandbox needs a user namespace, which RuntimeDefault forbids.
      securityContext: {seccompProfile: {type: Localhost, localhostProfile: deskhand.json}}
      containers:
        - name: deskhand
          args: [worker, --role, browsers, --slots, "2", --host, 0.0.0.0, --port, "8420"]
          env: [{name: DESKHAND_LIVE_ADDRESS, value: "0.0.0.0:8421"}]
          envFrom:
            - configMapRef: {name: deskhand}
            - secretRef: {name: deskhand}
            - secretRef: {name: deskhand-browsers, optional: true}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: "2", memory: 2Gi}, limits: {memory: 4Gi}}
