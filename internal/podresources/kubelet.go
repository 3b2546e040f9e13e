package podresources

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/gpu-agent/gpu-agent/internal/limits"
	"github.com/gpu-agent/gpu-agent/internal/podresources/kubeletpb"
)

const (
	// listURL names the method. Its host is only a word in a header: every call goes to the socket.
	listURL = "http://localhost/v1.PodResourcesLister/List"

	// callTimeout ends a call before the next is due.
	callTimeout = 4 * time.Second
)

// listPods asks the kubelet for the pods of its node.
func listPods(ctx context.Context, socket string) ([]*kubeletpb.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client := connect.NewClient[kubeletpb.ListRequest, kubeletpb.ListResponse](
		&http.Client{Transport: transportTo(socket)},
		listURL,
		connect.WithGRPC(),
		connect.WithReadMaxBytes(limits.KubeletAnswerBytes),
	)
	response, err := client.CallUnary(ctx, connect.NewRequest(&kubeletpb.ListRequest{}))
	if err != nil {
		return nil, fmt.Errorf("asking the kubelet at %s: %w", socket, err)
	}
	return response.Msg.GetPods(), nil
}

// transportTo speaks HTTP/2 without TLS to a socket. It keeps no connection, since a kubelet that
// restarts makes its socket anew.
func transportTo(socket string) *http.Transport {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &http.Transport{
		Protocols:         &protocols,
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
}
