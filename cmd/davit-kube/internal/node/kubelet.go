package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

// DialKubelet connects to one of the kubelet's sockets at the first call.
// A socket's file mode is its only protection, so there are no credentials.
func DialKubelet(path string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+path, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// Plugged is the use of a device that a device plugin has handed out.
type Plugged struct{ Pod, Resource string }

// ListPlugged asks the kubelet which devices its pods have from a device plugin. They are by their IDs.
func (h Host) ListPlugged(ctx context.Context) (map[string]Plugged, error) {
	path := filepath.Join(h.KubeletDir, "pod-resources", "kubelet.sock")
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%w, so devices that a device plugin has handed out look free; "+
			"mount that directory into the driver's pod", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := DialKubelet(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	reply, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{})
	plugged := map[string]Plugged{}
	for _, pod := range reply.GetPodResources() {
		for _, container := range pod.Containers {
			for _, devices := range container.Devices {
				for _, id := range devices.DeviceIds {
					plugged[offer.WithoutReplica(id)] = Plugged{pod.Namespace + "/" + pod.Name, devices.ResourceName}
				}
			}
		}
	}
	return plugged, err
}
