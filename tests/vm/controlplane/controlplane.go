// Package controlplane runs Kubernetes' control plane for tests, on a machine whose network is only a loopback device.
package controlplane

import (
	"cmp"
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

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

const (
	// Address is where the API server listens.
	Address = "127.0.0.1:6443"
	// ServiceIP is where pods look for the API server.
	ServiceIP = "10.0.0.1"

	dir       = "/run/cluster"
	caFile    = dir + "/apiserver.crt"
	adminFile = dir + "/admin.conf"
)

// Options says what differs from a plain control plane.
type Options struct {
	// Tool is the folder of the tools that has the servers, kube if empty.
	Tool string
	// Gates are feature gates, as --feature-gates takes them.
	Gates string
	// Controllers are those of the controller manager to run, beside the one that makes service accounts.
	Controllers []string
	// Kubelet names the node that has a real kubelet, if there is one.
	Kubelet string
}

// Cluster is a running control plane. On its machine, kubectl and helm act as an administrator.
type Cluster struct {
	*daemons.Machine
	kubeletToken string
}

// Start starts etcd, the API server, the controller manager and the scheduler. They end with the test.
func Start(tb testing.TB, o Options) *Cluster {
	tb.Helper()
	servers := filepath.Dir(need.Tool(tb, cmp.Or(o.Tool, "kube")+"/bin/kube-apiserver"))
	clients := []string{need.Tool(tb, "kube/bin/kubectl"), need.Tool(tb, "helm/bin/helm")}
	c := &Cluster{Machine: daemons.NewMachine(tb), kubeletToken: rand.Text()}
	for _, client := range clients {
		c.PrependPath(filepath.Dir(client))
	}
	c.PrependPath(servers)
	c.Env = append(c.Env, "KUBECONFIG="+adminFile)
	adminToken := rand.Text()
	c.WriteFile(dir+"/tokens", fmt.Sprintf("%s,admin,admin,system:masters\n%s,system:node:%s,node,system:nodes\n",
		adminToken, c.kubeletToken, o.Kubelet))
	c.WriteFile(adminFile, kubeconfig(Address, "certificate-authority", caFile, adminToken))
	c.Must("chmod", "600", adminFile)
	c.WriteFile(dir+"/accounts.key", signingKey(tb))

	started := func() error { return nil }
	c.StartDaemon(started, "etcd", "--data-dir="+dir+"/etcd", "--listen-client-urls=http://127.0.0.1:2379",
		"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
	gates := "--feature-gates=" + o.Gates
	c.StartDaemon(c.answers("--raw=/readyz"), "kube-apiserver", gates,
		// No controller would take the taint off a node that has become ready.
		"--disable-admission-plugins=TaintNodesByCondition", "--enable-admission-plugins=NodeRestriction",
		"--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+dir, "--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range="+ServiceIP+"/24", "--token-auth-file="+dir+"/tokens",
		"--authorization-mode=Node,RBAC", "--allow-privileged", "--kubelet-preferred-address-types=Hostname",
		"--service-account-issuer=https://"+Address, "--service-account-key-file="+dir+"/accounts.key",
		"--service-account-signing-key-file="+dir+"/accounts.key")
	alone := []string{gates, "--kubeconfig=" + adminFile, "--leader-elect=false", "--secure-port=0"}
	controllers := strings.Join(append([]string{"serviceaccount-controller"}, o.Controllers...), ",")
	c.StartDaemon(started, append([]string{"kube-scheduler"}, alone...)...)
	c.StartDaemon(c.answers("serviceaccount/default"),
		append([]string{"kube-controller-manager", "--controllers=" + controllers, "--root-ca-file=" + caFile}, alone...)...)
	return c
}

func (c *Cluster) answers(what string) func() error {
	return func() error {
		_, err := c.Try("kubectl", "get", what)
		return err
	}
}

// Kubectl runs kubectl, which has to succeed.
func (c *Cluster) Kubectl(args ...string) string {
	return strings.TrimSpace(c.Must(append([]string{"kubectl"}, args...)...))
}

// Create makes the objects of a manifest.
func (c *Cluster) Create(manifest string) {
	c.WriteFile(dir+"/manifest", manifest)
	c.Kubectl("create", "-f", dir+"/manifest")
}

// KubeletConfig returns the kubeconfig of a kubelet that reaches the API server as pods do.
func (c *Cluster) KubeletConfig() string {
	return kubeconfig(ServiceIP, "certificate-authority-data", []byte(c.ReadFile(caFile)), c.kubeletToken)
}

func kubeconfig(address, caKey string, ca any, token string) string {
	type object = map[string]any
	named := func(kind string, value object) []object { return []object{{"name": "test", kind: value}} }
	config, _ := json.Marshal(object{ // Text and bytes always can be.
		"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": named("context", object{"cluster": "test", "user": "test"}),
		"clusters": named("cluster", object{"server": "https://" + address, caKey: ca}),
		"users":    named("user", object{"token": token}),
	})
	return string(config)
}

func signingKey(tb testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Check(tb, err)
	der, err := x509.MarshalECPrivateKey(key)
	rig.Check(tb, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}
