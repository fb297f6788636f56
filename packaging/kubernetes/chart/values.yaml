# How pods ask for devices:
#   dra            with ResourceClaims. It needs Kubernetes 1.34.
#   device-plugin  with resources such as nvidia.com/gpu. It needs Kubernetes 1.29.
mode: dra

image:
  repository: localhost/davit-kube
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry-login}]
imagePullSecrets: []

# The resource name of a MIG instance: it has none, a single one (nvidia.com/gpu), or that of its profile (mixed).
migStrategy: none
# Whether AMD's GPUs all have a single name, amd.com/gpu, or that of their partition style (mixed).
amdNaming: single
# Give each pod with an NVIDIA GPU the nodes of InfiniBand, of GPUDirect Storage, or of GDRCopy.
mofedEnabled: false
gdsEnabled: false
gdrcopyEnabled: false
# Offer RDMA network cards too.
rdma: true
# Offer a device's fixed parts, such as tiles, in place of the device.
tiles: false
# Hear the kernel's uevents, and remember faults in the pod too. Without it each probe still reads the kernel's log.
faultEvents: true
# The time between looks at the devices.
interval: 30s
# Also log what vendor libraries print.
verbose: false

# Who labels the node with its devices:
#   api    the driver, which gets the right to patch nodes
#   nfd    Node Feature Discovery, from a file that the driver writes into featuresDir
#   "off"  nobody
labels: api
# Empty means /etc/kubernetes/node-feature-discovery/features.d.
featuresDir: ""

# For mode device-plugin only. The settings are those of NVIDIA's device plugin:
#   timeSlicing:
#     renameByDefault: false
#     failRequestsGreaterThanOne: false
#     resources:
#       - {name: nvidia.com/gpu, replicas: 4}
sharing: {}

# For mode dra only.
dra:
  # Install the DeviceClasses. A cluster has one set of them, so switch this off in a second release.
  classes: true
  # Let a claim take a part of a device's memory. It needs the feature gate DRAConsumableCapacity.
  memoryShares: false
  # Serve requests such as nvidia.com/gpu: 1 through DRA. It needs the feature gate DRAExtendedResource.
  extendedResources:
    enabled: false
    # Empty means each vendor's usual names, which are in templates/classes.yaml. For MIG, set migStrategy to mixed
    # and list the profiles: [nvidia.com/gpu, nvidia.com/mig-1g.10gb]
    names: []

# Directories of the node. The hook's must not be on a noexec mount.
kubeletDir: /var/lib/kubelet
hookDir: /opt/davit-kube

# A node runs one driver. Give each release its own nodes.
nodeSelector:
  kubernetes.io/os: linux
# In mode device-plugin, empty means that the pod leaves a node while the GPU Operator pauses its clients there.
affinity: {}
# Nodes with accelerators are usually tainted.
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
updateStrategy:
  type: RollingUpdate

# There is no memory limit, because what vendor libraries take grows with the number of devices.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
podAnnotations: {}
podLabels: {}

metrics:
  # The pod serves /metrics here, and /healthz and /readyz for the probes.
  port: 9400
  # Also serve the series of NVIDIA's dcgm-exporter.
  dcgmNames: false
  # Name every tenant's processes, to whoever can reach the port.
  processes: false
  # These two need the Prometheus Operator, and get the labels, such as {release: prometheus}.
  podMonitor: false
  rules: false
  labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
# Set one to null to go without it.
probes:
  # A vendor's driver can take minutes to wake many devices.
  startup: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 120}
  liveness: {periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 4}
  readiness: {periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 3}
