package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/vm/controlplane"
)

const (
	chartParent    = "../../../packaging/kubernetes"
	chartDirectory = chartParent + "/chart"

	chartAsPlugin = "mode=device-plugin,"
	chartReplicas = "sharing.timeSlicing.resources[0].name=nvidia.com/gpu,sharing.timeSlicing.resources[0].replicas="
)

// helmOffline runs helm on the chart, without a cluster. values is what --set takes.
func helmOffline(t *testing.T, command, values string, flags ...string) rig.Result {
	t.Helper()
	args := append([]string{command, chartDirectory, "--kube-version=1.34.0", "--set=" + values}, flags...)
	return rig.Run(t, exec.Command(need.Tool(t, "helm/bin/helm"), args...))
}

func TestChartMakesTheManifests(t *testing.T) {
	made := t.TempDir()
	rig.Run(t, exec.Command(chartParent+"/render", need.Tool(t, "helm/bin/helm"), made)).Want(t, 0)
	diff := rig.Run(t, exec.Command("diff", "-ru", "-x", "kustomization.yaml", "-x", "chart", "-x", "examples",
		"-x", "render", "-x", "Containerfile", chartParent, made))
	if diff.Status != 0 {
		t.Errorf("the manifests are not the chart's; run make manifests\n%s%s", diff.Stdout, diff.Stderr)
	}
}

func TestChartLint(t *testing.T) {
	for _, values := range []string{
		"", "labels=nfd,dra.memoryShares=true,dra.extendedResources.enabled=true", "labels=off,dra.classes=false",
		chartAsPlugin + chartReplicas + "2", chartAsPlugin + "labels=off",
	} {
		helmOffline(t, "lint", values, "--strict").Want(t, 0)
		// To lint, a template's own refusal is only a remark.
		helmOffline(t, "template", values).Want(t, 0)
	}
}

func TestChartRefusals(t *testing.T) {
	for values, words := range map[string]string{
		"mod=dra":                  "'mod' not allowed",
		"mode=plugin":              "'device-plugin'",
		"image.name=x":             "'name' not allowed",
		"dra.memoryShare=true":     "'memoryShare' not allowed",
		"migStrategy=all":          "'mixed'",
		"labels=true":              "'nfd'",
		"kubeletDir=kubelet":       "/kubeletDir",
		"metrics.port=70000":       "/metrics/port",
		"probes.liveness.period=3": "'period' not allowed",
		"resources.request.cpu=1":  "'request' not allowed",
		"featuresDir=/features":    "set labels=nfd",

		"updateStrategy.rollingUpdate.maxSurge=1":    "'maxSurge' not allowed",
		`podLabels.app\.kubernetes\.io/name=x`:       "take another key",
		"dra.extendedResources.names={gpu}":          "/dra/extendedResources/names/0",
		"dra.extendedResources.names={a.com/gpu}":    "set dra.extendedResources.enabled=true",
		chartReplicas + "2":                          "sharing has no effect in mode dra",
		chartAsPlugin + chartReplicas + "1":          "/replicas",
		chartAsPlugin + "sharing.mps.resources=none": "'mps' not allowed",
		chartAsPlugin + "dra.memoryShares=true":      "dra.memoryShares has no effect",
		chartAsPlugin + "dra.classes=false":          "dra.classes has no effect",

		chartAsPlugin + "dra.extendedResources.enabled=true": "dra.extendedResources has no effect",
	} {
		t.Run(values, func(t *testing.T) { helmOffline(t, "template", values).Want(t, 1, words) })
	}
	helmOffline(t, "template", "", "--kube-version=1.33.4").Want(t, 1, "set mode=device-plugin")
	helmOffline(t, "template", chartAsPlugin, "--kube-version=1.28.9").Want(t, 1, ">=1.29")
}

// chartPod returns the pod that these values give.
func chartPod(t *testing.T, values string) core.PodTemplateSpec {
	t.Helper()
	var set apps.DaemonSet
	manifest := helmOffline(t, "template", values, "--show-only=templates/daemonset.yaml").Want(t, 0).Stdout
	rig.Check(t, yaml.UnmarshalStrict([]byte(manifest), &set))
	return set.Spec.Template
}

func TestChartHasTheAlertsAndTheDashboard(t *testing.T) {
	helmOffline(t, "template", "metrics.podMonitor=true,metrics.rules=true,metrics.dashboard=true,metrics.labels.a=b").
		Want(t, 0, "kind: PodMonitor", "\n        - alert: AcceleratorLost\n", `labels: {"a":"b"}`, `davit.json: "{`)
}

func TestChartMounts(t *testing.T) {
	const elsewhere = "kubeletDir=/k/,hookDir=/hook,"
	belowHost := []string{"/", "/var/lib/davit/devices", "/run/davit-faults"}
	always := []string{"/dev", "/etc/davit", "/run/cdi", "/hook", "/k/plugins/dra.davit.dev"}
	for values, more := range map[string][]string{
		"mode=dra":    {"/k/plugins_registry", "/k/pod-resources"},
		chartAsPlugin: {"/k/device-plugins", "/k/pod-resources"},
		chartAsPlugin + "labels=nfd,featuresDir=/nfd": {"/k/device-plugins", "/k/pod-resources", "/nfd"},
	} {
		pod := chartPod(t, elsewhere+values).Spec
		var got []string
		for _, volume := range pod.Volumes {
			path := volume.HostPath.Path
			got = append(got, path)
			if slices.Contains(belowHost, path) {
				path = filepath.Join("/host", path)
			}
			isThere := func(m core.VolumeMount) bool { return m.Name == volume.Name && m.MountPath == path }
			if !slices.ContainsFunc(pod.Containers[0].VolumeMounts, isThere) {
				t.Errorf("%s: the pod lacks %s", values, path)
			}
		}
		chartCompare(t, values, got, slices.Concat(belowHost, always, more)...)
	}
}

func TestChartFlags(t *testing.T) {
	for values, flags := range map[string]string{
		"kubeletDir=/k/,hookDir=/hook,metrics.port=99": "--kubelet-dir=/k --hook-dir=/hook --listen=:99",
		"migStrategy=single,amdNaming=mixed":           "--mig-strategy=single --amd-naming=mixed",
		"rdma=false,tiles=true,faultEvents=false":      "--rdma=false --tiles=true --fault-events=false",
		"dra.memoryShares=true,verbose=true":           "--mode=dra --memory-shares --verbose",
		"labels=nfd,featuresDir=/nfd,interval=1m":      "--labels=nfd --features-dir=/nfd --interval=1m",
		chartAsPlugin + "labels=false":                 "--mode=device-plugin --labels=off",
	} {
		args := chartPod(t, values).Spec.Containers[0].Args
		for flag := range strings.FieldsSeq(flags) {
			if !slices.Contains(args, flag) {
				t.Errorf("%s: no %s in %v", values, flag, args)
			}
		}
	}
}

func TestChartPod(t *testing.T) {
	pod := chartPod(t, "image.repository=example.com/d,image.tag=v2,imagePullSecrets[0].name=login,podLabels.a=b,"+
		"nodeSelector.pool=gpu,tolerations[0].key=gpu,priorityClassName=high,resources.limits.memory=1Gi,"+
		"affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0]"+
		".key=moved,probes.liveness=null,probes.readiness.periodSeconds=7,metrics.port=99,podAnnotations.c=d")
	spec := pod.Spec
	container := spec.Containers[0]
	got := fmt.Sprintln(container.Image, spec.ImagePullSecrets, pod.Labels["a"], pod.Annotations, spec.NodeSelector,
		spec.Tolerations[0].Key, spec.PriorityClassName, container.Resources.Limits.Memory(),
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0].Key,
		container.LivenessProbe == nil, container.ReadinessProbe.PeriodSeconds, container.Ports[0].ContainerPort)
	const want = "example.com/d:v2 [{login}] b map[c:d] map[kubernetes.io/os:linux pool:gpu] gpu high 1Gi moved true 7 99\n"
	if got != want {
		t.Errorf("the pod has\n%swant\n%s", got, want)
	}

	two := chartPod(t, chartAsPlugin+chartReplicas+"2")
	if three := chartPod(t, chartAsPlugin+chartReplicas+"3"); fmt.Sprint(two.Annotations) == fmt.Sprint(three.Annotations) {
		t.Error("other replicas would not replace the pods")
	}
	for labels, wantsToken := range map[string]bool{"api": true, "nfd": false, "off": false} {
		if hasToken := *chartPod(t, chartAsPlugin+"labels="+labels).Spec.AutomountServiceAccountToken; hasToken != wantsToken {
			t.Errorf("a device plugin with labels=%s has a token: %v", labels, hasToken)
		}
	}
}

func chartCompare(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// chartCluster is a control plane without kubelets, so the chart's pods are placed but never run.
type chartCluster struct {
	*controlplane.Cluster
	t *testing.T
	// dir holds the chart and the manifests.
	dir string
}

func newChartCluster(t *testing.T, o controlplane.Options) chartCluster {
	dir, err := filepath.Abs(chartParent)
	rig.Check(t, err)
	o.Controllers = append(o.Controllers, "daemonset-controller")
	return chartCluster{Cluster: controlplane.Start(t, o), t: t, dir: dir}
}

// install gives a release a node of its own. The release's objects and the node are all called davit-NAME.
func (c chartCluster) install(name, values string) (string, error) {
	c.Create(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "spec": {"podCIDR": "10.1.0.0/24"},
		"metadata": {"name": "davit-%s", "labels": {"kubernetes.io/os": "linux", "pool": %[1]q}},
		"status": {"capacity": {"cpu": "8", "memory": "64Gi", "pods": "110"}}}`, name))
	return c.Try("helm", "install", name, c.dir+"/chart", "--namespace=drivers", "--create-namespace",
		"--set=nodeSelector.pool="+name, "--set="+values)
}

// TestChartInCluster installs releases side by side, as in a cluster that moves one node at a time.
func TestChartInCluster(t *testing.T) {
	c := newChartCluster(t, controlplane.Options{Gates: "DRAExtendedResource=true,DRAConsumableCapacity=true"})
	dra := []string{"get nodes", "get resourceclaims.resource.k8s.io",
		"list,watch,create,update,delete resourceslices.resource.k8s.io"}
	for _, release := range []struct {
		name, values string
		rights       []string
	}{
		{"dra", "dra.extendedResources.enabled=true,dra.extendedResources.names={nvidia.com/gpu,nvidia.com/mig-1g.10gb}",
			append([]string{"patch nodes"}, dra...)},
		{"unlabelled", "labels=off,dra.classes=false", dra},
		{"plugin", chartAsPlugin + chartReplicas + "2", []string{"patch nodes"}},
		{"nfd", chartAsPlugin + "labels=nfd," + chartReplicas + "4", nil},
	} {
		_, err := c.install(release.name, release.values)
		rig.Check(t, err)
		chartCompare(t, "the rights of "+release.name, c.rights("davit-"+release.name), release.rights...)
	}
	c.checkSlicePolicy()
	c.checkLabelPolicy("davit-dra", "davit-plugin")
	c.checkLabelPolicy("davit-plugin", "davit-dra")
	c.Kubectl("apply", "--dry-run=server", "-f", c.dir+"/examples")
	c.checkClasses()

	c.Must("sh", "-c", `helm template usual "$0" --kube-version=1.34.0 --set=dra.extendedResources.enabled=true \
		--show-only=templates/classes.yaml | kubectl apply --server-side --dry-run=server -f -`, c.dir+"/chart")
	c.Must("helm", "uninstall", "--namespace=drivers", "dra")
	for _, set := range []string{"", "/device-plugin"} {
		c.Kubectl("apply", "-k", c.dir+set)
	}
}

// rights lists what an account may do beyond what any account may.
func (c chartCluster) rights(account string) (found []string) {
	list := func(account string) []string {
		var rules []string
		table := c.Kubectl("auth", "can-i", "--list", "--no-headers", "--as=system:serviceaccount:drivers:"+account)
		for row := range strings.Lines(table) {
			verbs := strings.Fields(strings.Trim(row[strings.LastIndex(row, "["):], "[]\n"))
			resource := strings.Fields(row)[0]
			// The server may merge a resource's rules, or not.
			if resource == "nodes" {
				for _, verb := range verbs {
					rules = append(rules, verb+" "+resource)
				}
			} else {
				rules = append(rules, strings.Join(verbs, ",")+" "+resource)
			}
		}
		return rules
	}
	anyones := list("nobody")
	return slices.DeleteFunc(list(account), func(rule string) bool { return slices.Contains(anyones, rule) })
}

// asPod returns kubectl with the token of a release's pod, which has to be on that release's node alone.
func (c chartCluster) asPod(release string) func(args ...string) error {
	var pod, node string
	c.Eventually(func() error {
		placed := c.Kubectl("get", "pods", "-n=drivers", "-l=app.kubernetes.io/name="+release,
			"-o=jsonpath={.items[*].metadata.name} {.items[*].spec.nodeName}")
		if pod, node, _ = strings.Cut(placed, " "); node != release {
			return fmt.Errorf("the pods of %s and their nodes are %q", release, placed)
		}
		return nil
	})
	return c.asAccount(release, "--bound-object-kind=Pod", "--bound-object-name="+pod)
}

func (c chartCluster) asAccount(name string, tokenFlags ...string) func(args ...string) error {
	token := c.Kubectl(append([]string{"create", "token", "-n=drivers", name}, tokenFlags...)...)
	return func(args ...string) error {
		_, err := c.Try(append([]string{"kubectl", "--token=" + token}, args...)...)
		return err
	}
}

// awaitRefusal waits, because the API server learns of a policy in the background.
func (c chartCluster) awaitRefusal(words string, try func() error) {
	c.Eventually(func() error {
		if err := try(); err == nil || !strings.Contains(err.Error(), words) {
			return fmt.Errorf("got %w, want a refusal with %q", err, words)
		}
		return nil
	})
}

func chartSlice(node, driver string, devices ...string) string {
	return fmt.Sprintf(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": %q},
		"spec": {"nodeName": %[1]q, "driver": %q, "pool": {"name": %[1]q, "generation": 1, "resourceSliceCount": 1},
		"devices": [%[3]s]}}`, node, driver, strings.Join(devices, ","))
}

func (c chartCluster) checkSlicePolicy() {
	const refusal = "only its own ResourceSlices"
	for own, other := range map[string]string{"davit-dra": "davit-unlabelled", "davit-unlabelled": "davit-dra"} {
		kubectl := c.asPod(own)
		create := func(node, driver string, flags ...string) error {
			c.WriteFile("/run/slice", chartSlice(node, driver))
			return kubectl(append([]string{"create", "-f=/run/slice"}, flags...)...)
		}
		c.awaitRefusal(refusal, func() error { return create(other, "dra.davit.dev", "--dry-run=server") })
		rig.WantError(c.t, create(own, "gpu.example.com"), refusal)
		rig.Check(c.t, create(own, "dra.davit.dev"))
		rig.WantError(c.t, c.asPod(other)("delete", "resourceslice", own), refusal)
		rig.Check(c.t, kubectl("delete", "--wait=false", "resourceslice", own))
	}
}

func (c chartCluster) checkLabelPolicy(own, other string) {
	kubectl := c.asPod(own)
	// kubectl patch would read the node first, which the account may not. A server-side apply does not.
	apply := func(kubectl func(...string) error, node, metadata, rest string, flags ...string) error {
		c.WriteFile("/run/node", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, %s}%s}`,
			node, metadata, rest))
		return kubectl(append([]string{"apply", "--server-side", "--force-conflicts", "-f=/run/node"}, flags...)...)
	}
	const ours = `"labels": {"nvidia.com/gpu.count": "1", "davit.dev/gpu.count": "1"}`
	c.awaitRefusal("only the node that", func() error { return apply(kubectl, other, ours, "", "--dry-run=server") })
	rig.WantError(c.t, apply(c.asAccount(own), own, ours, ""), "only the node that")
	rig.Check(c.t, apply(kubectl, own, ours, ""))
	rig.Check(c.t, apply(kubectl, own, `"labels": {"nvidia.com/gpu.count": "2"}`, ""))
	for metadata, refusal := range map[string]string{
		`"labels": {"zone": "a"}`:              "only labels that start",
		`"labels": {"pool": "other"}`:          "only labels that start",
		`"labels": {"nvidia.company/gpu": ""}`: "only labels that start",
		`"annotations": {"davit.dev/a": "b"}`:  "nothing of a node but labels",
		`"finalizers": ["davit.dev/hold"]`:     "nothing of a node but labels",
		`"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]`: "nothing of a node but",
	} {
		rig.WantError(c.t, apply(kubectl, own, metadata, ""), refusal)
	}
	rig.WantError(c.t, apply(kubectl, own, ours, `, "spec": {"unschedulable": true}`), "nothing of a node but labels")
	// The policy leaves others alone. The label that this applies is then one that the next apply would remove.
	admin := func(args ...string) error {
		c.Kubectl(args...)
		return nil
	}
	rig.Check(c.t, apply(admin, own, `"labels": {"zone": "a"}`, ""))
	rig.WantError(c.t, apply(kubectl, own, ours, ""), "only labels that start")
}

// checkClasses has the scheduler say which devices each class has.
func (c chartCluster) checkClasses() {
	device := func(name, kind, resource string, partition, integrated bool) string {
		vendor, class, _ := strings.Cut(kind, "/")
		if resource != "" {
			resource = fmt.Sprintf(`, "resourceName": {"string": %q}`, resource)
		}
		return fmt.Sprintf(`{"name": %q, "attributes": {"vendor": {"string": %q}, "class": {"string": %q},
			"partition": {"bool": %t}, "integrated": {"bool": %t}%s}}`, name, vendor, class, partition, integrated, resource)
	}
	c.Create(chartSlice("davit-dra", "dra.davit.dev",
		device("h100", "nvidia.com/gpu", "nvidia.com/gpu", false, false),
		device("mig", "nvidia.com/gpu", "nvidia.com/mig-1g.10gb", true, false),
		device("orin", "nvidia.com/gpu", "", false, true),
		device("mi300", "amd.com/gpu", "amd.com/gpu", false, false),
		device("xdna", "amd.com/npu", "amd.com/npu", false, false),
		device("arc", "intel.com/gpu", "gpu.intel.com/xe", false, false),
		device("iris", "intel.com/gpu", "gpu.intel.com/i915", false, true),
		device("nic", "davit.dev/rdma", "davit.dev/rdma", false, false)))
	// With admin access, all the claims can have the same devices.
	c.Kubectl("label", "namespace", "default", "resource.kubernetes.io/admin-access=true")
	classes := map[string]string{
		"accelerator": "h100 mig orin mi300 xdna arc iris", "gpu": "h100 mig orin mi300 arc iris", "npu": "xdna",
		"partition": "mig", "rdma": "nic", "nvidia-gpu": "h100", "amd-gpu": "mi300", "intel-gpu": "arc",
		"nvidia-com-gpu.resource": "h100", "nvidia-com-mig-1g-10gb.resource": "mig",
	}
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": {%s
		"containers": [{"name": "main", "image": "any", "resources": {"limits": {%s}}}]}}`
	allocated := func(claim string) (names []string) {
		c.Eventually(func() error {
			list := c.Kubectl("get", "resourceclaims", claim, "-o=jsonpath={..status.allocation.devices.results[*].device}")
			if names = strings.Fields(list); len(names) == 0 {
				return fmt.Errorf("the claim %s has no devices", claim)
			}
			return nil
		})
		return names
	}
	c.Create(fmt.Sprintf(pod, "unchanged", "", `"nvidia.com/mig-1g.10gb": 1`))
	chartCompare(c.t, "an extended resource", allocated("--all-namespaces"), "mig")
	for class, want := range classes {
		c.Create(fmt.Sprintf(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": %q},
			"spec": {"devices": {"requests": [{"name": "all",
			"exactly": {"deviceClassName": "%[1]s.davit.dev", "allocationMode": "All", "adminAccess": true}}]}}}`, class) +
			fmt.Sprintf(pod, class, `"resourceClaims": [{"name": "all", "resourceClaimName": "`+class+`"}],`, ""))
		chartCompare(c.t, "the class "+class, allocated(class), strings.Fields(want)...)
	}
}

func TestChartOnOldestKubernetes(t *testing.T) {
	c := newChartCluster(t, controlplane.Options{Tool: "kube-1.29"})
	_, err := c.install("dra", "")
	rig.WantError(t, err, "needs Kubernetes 1.34")
	notes, err := c.install("plugin", chartAsPlugin+chartReplicas+"2")
	rig.Check(t, err)
	if !strings.Contains(notes, "may patch\nany node") {
		t.Errorf("no warning of the missing policy in:\n%s", notes)
	}
	chartCompare(t, "its rights", c.rights("davit-plugin"), "patch nodes")
	rig.Check(t, c.asPod("davit-plugin")("auth", "can-i", "patch", "nodes"))

	// The plain manifests, changed as their comment says.
	plain := t.TempDir()
	rig.Check(t, os.CopyFS(plain, os.DirFS(c.dir+"/device-plugin")))
	c.Must("sed", "-i", "/remove this line/d", plain+"/kustomization.yaml")
	c.Kubectl("apply", "-k", plain)
}
