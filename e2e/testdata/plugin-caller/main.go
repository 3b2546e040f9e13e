// This program is built inside a copy of AMD's device plugin. It gives the plugin's health client
// the device ids in its arguments, and prints those that the plugin would withdraw.
package main

import (
	"fmt"
	"os"

	"github.com/ROCm/k8s-device-plugin/internal/pkg/exporter"
	kubelet "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// main takes the result of the plugin's own check of the node, and then the ids.
func main() {
	ownCheck, ids := os.Args[1], os.Args[2:]
	var devices []*kubelet.Device
	for _, id := range ids {
		devices = append(devices, &kubelet.Device{ID: id})
	}
	exporter.PopulatePerGPUDHealth(devices, ownCheck)
	for _, device := range devices {
		if device.Health != kubelet.Healthy {
			fmt.Println(device.ID)
		}
	}
}
