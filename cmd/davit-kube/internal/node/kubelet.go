package node

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// DialKubelet connects to one of the kubelet's sockets at the first call.
// A socket's file mode is its only protection, so there are no credentials.
func DialKubelet(path string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+path, grpc.WithTransportCredentials(insecure.NewCredentials()))
}
