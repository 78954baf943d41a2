//go:build cgo

package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/tfplasma/tfplasma/go/internal/federated/tfrun"
	"github.com/tfplasma/tfplasma/go/internal/store/monitor"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
)

type flags struct {
	port, maxMegabytes, concurrency int
	host, socket, httpAddress       string
	memory, graphCache              int64
	idleTimeout                     time.Duration
	serverDevice                    string
	clientDevices                   []string
	certificate, key, clientCA      string
}

// parseFlags reads the command line, and exits on an error. A flag may have one dash or two, as in TFF's worker.
func parseFlags() flags {
	f := flags{graphCache: tfrun.DefaultCacheLimit}
	size := func(into *int64) func(string) error {
		return func(text string) (err error) {
			*into, err = bytesize.Parse(text)
			return err
		}
	}
	flag.IntVar(&f.port, "port", 10000, "the `port` to listen on; 0 picks one")
	flag.IntVar(&f.maxMegabytes, "grpc_max_message_length_megabytes", 2048,
		"the largest message, in `MiB`; protocol buffers end at 2048")
	flag.IntVar(&f.concurrency, "max_concurrent_computation_calls", -1,
		"the most TensorFlow `calls` at once in an executor; below 1, the number of CPUs")
	flag.StringVar(&f.host, "host", "127.0.0.1", "the `address` to listen on; 0.0.0.0 is every interface")
	flag.StringVar(&f.socket, "socket", "",
		"the `path` of a running store's socket (default $TFPLASMA_SOCKET, or else an embedded store)")
	flag.Func("memory", "with --socket, start an embedded store of this `size` there, such as 2GiB", size(&f.memory))
	defaultCache := bytesize.Format(f.graphCache)
	flag.Func("graph-cache", "the most graphs to keep loaded, by their serialized `size` (default "+defaultCache+")",
		size(&f.graphCache))
	flag.DurationVar(&f.idleTimeout, "idle-timeout", 10*time.Minute,
		"reclaim an executor that has had no request for this `long`; negative for never")
	flag.Func("server-device", "the server's `device`, such as /device:GPU:0", func(text string) error {
		f.serverDevice = text
		return tfrun.CheckDevice(text)
	})
	setClientDevices := func(text string) (err error) {
		f.clientDevices = strings.Split(text, ",")
		for _, device := range f.clientDevices {
			err = errors.Join(err, tfrun.CheckDevice(device))
		}
		return err
	}
	flag.Func("client-devices", "the `devices` that clients take in turn, with commas between", setClientDevices)
	flag.StringVar(&f.certificate, "tls-cert", "", "serve TLS with this certificate chain, a PEM `file`")
	flag.StringVar(&f.key, "tls-key", "", "the certificate's key, a PEM `file`")
	flag.StringVar(&f.clientCA, "tls-client-ca", "",
		"admit only clients with a certificate from an authority in this PEM `file`")
	flag.StringVar(&f.httpAddress, "http", "", monitor.FlagHelp)
	flag.Parse()
	return f
}

func (f flags) serverOptions() ([]grpc.ServerOption, error) {
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case f.memory > 0 && f.socket == "":
		return nil, errors.New("--memory needs --socket")
	case f.maxMegabytes < 1:
		return nil, fmt.Errorf("--grpc_max_message_length_megabytes cannot be %d", f.maxMegabytes)
	}
	limit := min(min(f.maxMegabytes, 2048)<<20, math.MaxInt32)
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(limit), grpc.MaxSendMsgSize(limit),
		// Allow any rate of pings. By default gRPC cuts off a client that pings often with UNAVAILABLE, on which TFF's
		// client would retry for ever.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
			MinTime: time.Nanosecond, PermitWithoutStream: true,
		}),
	}
	if f.certificate+f.key+f.clientCA == "" {
		return options, nil
	}
	config, err := f.tlsConfig()
	if err != nil {
		return nil, err
	}
	return append(options, grpc.Creds(credentials.NewTLS(config))), nil
}

func (f flags) tlsConfig() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(f.certificate, f.key)
	if err != nil {
		return nil, fmt.Errorf("TLS needs --tls-cert and --tls-key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if f.clientCA == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(f.clientCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("--tls-client-ca: %s has no certificate", f.clientCA)
	}
	return config, nil
}
