# Workers for a Kafka and a Redis that you already run. Build the Dockerfile, set `image`, then:
#   kubectl create secret generic feedloom \
#     --from-literal=FEEDLOOM_REDIS=rediss://:PASSWORD@redis.example:6379 \
#     --from-literal=FEEDLOOM_KAFKA_SASL_PASSWORD=PASSWORD
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: feedloom
data:
  feedloom.toml: |
    brokers = "kafka.example:9093"

    [kafka]
    security.protocol = "sasl_ssl"
    sasl.mechanism = "SCRAM-SHA-512"
    sasl.username = "feedloom"

    [monitoring]
    host = "0.0.0.0"
    port = 9464
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: feedloom-worker
spec:
  replicas: 3 # No more than the partitions of `candidates`.
  selector:
    matchLabels: { app: feedloom-worker }
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels: { app: feedloom-worker }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: feedloom:latest
          command: [feedloom, worker, --config, /etc/feedloom/feedloom.toml]
          envFrom:
            - secretRef: { name: feedloom }
          env:
            - { name: NUMBA_CACHE_DIR, value: /tmp/kernels }
          ports:
            - { name: monitoring, containerPort: 9464 }
          # /livez passes while kernels compile and the catalog loads; /readyz waits for both.
          startupProbe:
            httpGet: { path: /livez, port: monitoring }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /livez, port: monitoring }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: monitoring }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            # A worker uses one core. A CPU limit would only add latency.
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/feedloom, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: feedloom } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: feedloom-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: feedloom-worker }
