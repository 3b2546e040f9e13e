// Package metricspb has the messages that AMD's device plugin exchanges with a health service.
package metricspb

//go:generate go run ../../protogen health.proto
