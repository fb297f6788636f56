// Package tests runs davit-kube against a real control plane and a real containerd. The tests play the kubelet.
package tests

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	driverName = "dra.davit.dev"
	server     = "https://127.0.0.1:6443"
	serverCA   = "/run/cluster/apiserver.crt"
	adminFile  = "/run/cluster/admin.conf"
)

// cluster is a control plane on containerd's machine, whose network is only a loopback device.
type cluster struct {
	*daemons.Containerd
	t         *testing.T
	manifests string
	// workload is the image of the containers that get devices.
	workload string
}

// newCluster switches some feature gates on.
func newCluster(t *testing.T, gates ...string) *cluster {
	features := "--feature-gates=" + strings.Join(lists.Map(gates, func(gate string) string { return gate + "=true" }), ",")
	bin := filepath.Dir(need.Tool(t, "kube/bin/kube-apiserver"))
	manifests, err := filepath.Abs("../../../packaging/kubernetes")
	rig.Check(t, err)
	c := &cluster{Containerd: daemons.NewContainerd(t, 3), t: t, manifests: manifests}
	c.PrependPath(bin)
	c.Env = append(c.Env, "KUBECONFIG="+adminFile)
	token := rand.Text()
	c.WriteFile("/run/cluster/tokens", token+",admin,admin,system:masters\n")
	c.WriteFile(adminFile, fmt.Sprintf(`{"current-context": "test", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}], "users": [{"name": "admin", "user": {"token": %q}}]}`, server, serverCA, token))
	c.WriteFile("/run/cluster/accounts.key", signingKey(t))

	started := func() error { return nil }
	c.StartDaemon(started, "etcd", "--data-dir=/run/cluster/etcd", "--listen-client-urls=http://127.0.0.1:2379",
		"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
	c.StartDaemon(func() error { _, err := c.Try("kubectl", "get", "--raw=/readyz"); return err },
		"kube-apiserver", features, "--runtime-config=resource.k8s.io/v1alpha3=true", // the scheduler needs that for taints
		"--etcd-servers=http://127.0.0.1:2379", "--cert-dir=/run/cluster", "--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file=/run/cluster/tokens", "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer="+server, "--service-account-key-file=/run/cluster/accounts.key",
		"--service-account-signing-key-file=/run/cluster/accounts.key",
		// No kubelet will report the nodes ready.
		"--disable-admission-plugins=TaintNodesByCondition")
	alone := []string{"--kubeconfig=" + adminFile, "--leader-elect=false", "--secure-port=0", features}
	c.StartDaemon(started, append([]string{"kube-controller-manager",
		"--controllers=daemonset-controller,resourceclaim-controller,serviceaccount-controller"}, alone...)...)
	c.StartDaemon(started, append([]string{"kube-scheduler"}, alone...)...)
	c.Start()
	c.workload = c.Import(rig.Image(t, sim.Glibc).Root)
	c.Must("kubectl", "apply", "-k", manifests)
	c.Eventually(func() error { _, err := c.Try("kubectl", "get", "serviceaccount", "default"); return err })
	return c
}

func (c *cluster) create(manifest string) {
	c.t.Helper()
	c.WriteFile("/run/cluster/manifest", manifest)
	c.Must("kubectl", "create", "-f", "/run/cluster/manifest")
}

func get[T any](c *cluster, args ...string) T {
	c.t.Helper()
	var value T
	rig.Check(c.t, json.Unmarshal([]byte(c.Must(append([]string{"kubectl", "get", "-o=json"}, args...)...)), &value))
	return value
}

// scheduled waits until the scheduler has placed a pod, and returns its node and its first claim.
func (c *cluster) scheduled(name string) (string, resourceapi.ResourceClaim) {
	c.t.Helper()
	var pod core.Pod
	c.Eventually(func() error {
		if pod = get[core.Pod](c, "pod", name); pod.Spec.NodeName == "" {
			return fmt.Errorf("pod %s is not scheduled: %v", name, pod.Status.Conditions)
		}
		return nil
	})
	claim := pod.Spec.ResourceClaims[0].ResourceClaimName
	if claim == nil {
		claim = pod.Status.ResourceClaimStatuses[0].ResourceClaimName
	}
	return pod.Spec.NodeName, get[resourceapi.ResourceClaim](c, "resourceclaim", *claim)
}

// example starts one of the shipped examples.
func (c *cluster) example(name string) (string, resourceapi.ResourceClaim) {
	c.t.Helper()
	c.Must("kubectl", "apply", "-f", filepath.Join(c.manifests, "examples", name+".yaml"))
	return c.scheduled(name)
}

// request is for count devices whose attributes, as a, meet a condition.
func request(name string, count int, condition string) string {
	return fmt.Sprintf(`{"name": %q, "exactly": {"deviceClassName": "accelerator.davit.dev", "count": %d,
"selectors": [{"cel": {"expression": "cel.bind(a, device.attributes['dra.davit.dev'], %s)"}}]}}`, name, count, condition)
}

// submit makes a claim and a pod that uses it, both with this name.
func (c *cluster) submit(name string, requests ...string) {
	c.t.Helper()
	c.create(fmt.Sprintf(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": %q}, "spec": {"devices": {"requests": [%s]}}}
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %[1]q}, "spec": {"containers": [{"name": "main", "image": "any"}],
"resourceClaims": [{"name": "devices", "resourceClaimName": %[1]q}]}}`, name, strings.Join(requests, ",")))
}

// allocate is submit, and waits for the scheduler.
func (c *cluster) allocate(name string, requests ...string) resourceapi.ResourceClaim {
	c.t.Helper()
	c.submit(name, requests...)
	_, claim := c.scheduled(name)
	return claim
}

// unschedulable waits until the scheduler refuses a pod with these words.
func (c *cluster) unschedulable(name, words string) {
	c.t.Helper()
	c.Eventually(func() error {
		pod := get[core.Pod](c, "pod", name)
		if pod.Spec.NodeName != "" {
			c.t.Fatalf("pod %s was scheduled", name)
		}
		if !strings.Contains(fmt.Sprint(pod.Status.Conditions), words) {
			return fmt.Errorf("want %q for pod %s, got %v", words, name, pod.Status.Conditions)
		}
		return nil
	})
}

// remove deletes a pod without waiting for a kubelet, and a claim of the same name.
func (c *cluster) remove(name string) {
	c.t.Helper()
	c.Must("kubectl", "delete", "--force", "--ignore-not-found", "pod/"+name, "resourceclaim/"+name)
}

func signingKey(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	rig.Check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}
