package testbed

import (
	"fmt"
	"os/exec"
)

const (
	fromCondaForge = "micromamba create -p DIR -c conda-forge "
	controlPlane   = fromCondaForge + "etcd kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm"
)

// installWith says how to get each program that the tests use.
var installWith = map[string]string{
	"prometheus":              "apt-get install prometheus",
	"promtool":                "apt-get install prometheus",
	"victoria-metrics":        "apt-get install victoria-metrics",
	"chromium":                "apt-get install chromium",
	"moto_server":             fromCondaForge + "moto flask flask-cors",
	"etcd":                    controlPlane,
	"kube-apiserver":          controlPlane,
	"kube-controller-manager": controlPlane,
	"kubectl":                 controlPlane,
	"helm":                    controlPlane,
}

// LookPath finds a program on PATH, or says how to install it.
func LookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		return path, nil
	}
	if command, known := installWith[program]; known {
		return "", fmt.Errorf("%s is not on PATH; run `make e2e`, or install it with `%s` and put it on PATH", program, command)
	}
	return "", err
}
