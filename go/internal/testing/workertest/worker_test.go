//go:build cgo

// These tests run the bin/tfplasma-worker that `make build` left.
package workertest_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
	"github.com/tfplasma/tfplasma/go/tf"
)

const program = "../../../../bin/tfplasma-worker"

type worker struct {
	t                        *testing.T
	process                  *exec.Cmd
	address, socket, metrics string
}

var (
	metricsLine = regexp.MustCompile(`serving metrics url=(\S+)/metrics`)
	readyLine   = regexp.MustCompile(`worker ready address=(\S+) socket=(\S+)`)
)

func start(t *testing.T, flags ...string) worker {
	t.Parallel()
	w := worker{t: t, process: exec.CommandContext(t.Context(), program, append(flags, "--port=0", "--http=0")...)}
	w.process.Env = append(os.Environ(), "TFPLASMA_SOCKET=")
	log := bufio.NewScanner(check.Must(w.process.StderrPipe()))
	check.OK(t, w.process.Start())
	t.Cleanup(func() { _ = w.process.Wait() })
	for w.address == "" && log.Scan() {
		t.Log(log.Text())
		if match := metricsLine.FindStringSubmatch(log.Text()); match != nil {
			w.metrics = match[1]
		} else if match := readyLine.FindStringSubmatch(log.Text()); match != nil {
			w.address, w.socket = match[1], match[2]
		}
	}
	if w.address == "" {
		t.Fatal("the worker did not start")
	}
	return w
}

func (w worker) connect(security credentials.TransportCredentials) *grpc.ClientConn {
	connection := check.Must(grpc.NewClient("passthrough:///"+w.address, grpc.WithTransportCredentials(security)))
	w.t.Cleanup(func() { _ = connection.Close() })
	return connection
}

func (w worker) tryExecutor(security credentials.TransportCredentials) (federated.Executor, error) {
	cardinalities := federated.Cardinalities{federated.AtClients: 8}
	return federated.NewRemoteExecutor(w.t.Context(), w.connect(security), cardinalities)
}

func (w worker) executor() fedtest.Driver {
	return fedtest.Drive(w.t, check.Must(w.tryExecutor(insecure.NewCredentials())))
}

func (w worker) get(path string) string {
	response := check.Must(http.Get(w.metrics + path))
	defer response.Body.Close()
	check.Equal(w.t, response.StatusCode, http.StatusOK)
	return string(check.Must(io.ReadAll(response.Body)))
}

// reports tells whether the metrics have each of these lines.
func (w worker) reports(lines ...string) bool {
	metrics := w.get("/metrics")
	return !slices.ContainsFunc(lines, func(line string) bool {
		return !strings.Contains(metrics, "\ntfplasma_worker_"+line+"\n")
	})
}

func (w worker) mustReport(lines ...string) {
	w.t.Helper()
	if !w.reports(lines...) {
		w.t.Fatalf("want %q among the metrics:\n%s", lines, w.get("/metrics"))
	}
}

func adds(e fedtest.Driver, n int32) {
	e.Gives(e.Call(e.Value(fedgraph.Plus(n)), e.Value(1)), fmt.Sprint(n+1))
}

func TestItTakesTheStockFlagsListensOnLoopbackAndStopsOnSIGINT(t *testing.T) {
	w := start(t, "--grpc_max_message_length_megabytes=10000", "--max_concurrent_computation_calls", "-1")
	check.Equal(t, strings.HasPrefix(w.address, "127.0.0.1:"), true)
	adds(w.executor(), 1)
	check.OK(t, w.process.Process.Signal(os.Interrupt))
	check.OK(t, w.process.Wait())
}

func TestMessagesOverTheLimitAreRefusedBothWays(t *testing.T) {
	e := start(t, "--grpc_max_message_length_megabytes=1").executor()
	check.Fails(t, check.ErrorOf(e.Try(fedtest.Value(make([]byte, 1<<20), ""))), tf.ResourceExhausted)
	check.Fails(t, check.ErrorOf(e.Try(fedtest.Value(make([]byte, 1<<18), "uint8[?]@CLIENTS"))), tf.ResourceExhausted)
	adds(e, 1)
}

func TestHealthChecksAndMetrics(t *testing.T) {
	w := start(t)
	checker := grpc_health_v1.NewHealthClient(w.connect(insecure.NewCredentials()))
	for _, service := range []string{"", "tensorflow_federated.v0.ExecutorGroup"} {
		reply := check.Must(checker.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service}))
		check.Equal(t, reply.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
	}
	check.Equal(t, w.get("/healthz"), "ok\n")
	e := w.executor()
	adds(e, 1)
	check.Fails(t, e.Dispose(99), tf.NotFound)
	w.mustReport("executors 1", "values 3",
		`request_seconds_count{code="OK",method="CreateValue"} 2`,
		`request_seconds_count{code="NotFound",method="Dispose"} 1`)
}

func TestAbandonedExecutorsAreReclaimed(t *testing.T) {
	w := start(t, "--idle-timeout=100ms")
	w.executor()
	check.Eventually(t, "it is reclaimed", func() bool {
		return w.reports("executors 0", "reclaimed_executors_total 1")
	})
}

func TestGraphsAreCachedOnceByDigestWithinTheBound(t *testing.T) {
	w := start(t, "--graph-cache=3MiB") // A small graph counts as 1 MiB.
	adds(w.executor(), 0)
	e := w.executor()
	adds(e, 0)
	w.mustReport("graphs 1", "graph_hits_total 1", "graph_misses_total 1")
	for _, n := range []int32{1, 2, 3, 3, 0} {
		adds(e, n)
	}
	w.mustReport("graphs 3", "graph_hits_total 2", "graph_misses_total 5")
}

func sharesItsStore(t *testing.T, w worker) {
	client, id := check.Must(plasma.Connect(t.Context(), w.socket)), plasma.NewObjectID()
	defer client.Close()
	check.OK(t, client.PutTensor(t.Context(), id, check.Must(plasma.NewTensor([]int32{7}))))
	e := w.executor()
	e.Gives(e.Value(federated.Data{Type: fedtest.Type("int32"), URI: "plasma://" + hex.EncodeToString(id[:])}), "7")
}

func TestItEmbedsAStore(t *testing.T) { sharesItsStore(t, start(t)) }

func TestItEmbedsAStoreAtAPath(t *testing.T) {
	sharesItsStore(t, start(t, "--memory=1MiB", "--socket", storetest.SocketPath(t)))
}

func TestItUsesARunningStoreAndOutlivesIt(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 8 << 20})
	w := start(t, "--socket", running.Socket())
	check.Equal(t, w.socket, running.Socket())
	sharesItsStore(t, w)
	check.OK(t, running.Close())
	e := w.executor()
	check.OK(t, check.ErrorOf(e.Try(fedtest.Value(make([]byte, 2<<20), ""))))
	data := federated.Data{URI: "plasma://" + strings.Repeat("0", 40)}
	check.Fails(t, check.ErrorOf(e.Try(data)), tf.Internal, "cannot resolve")
}

// certify writes a certificate for loopback that is its own authority, and its key.
func certify(t *testing.T) (certificate, key string, pair tls.Certificate) {
	public, private, err := ed25519.GenerateKey(nil)
	check.OK(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	write := func(kind string, data []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		check.OK(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	signed := check.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	certificate = write("CERTIFICATE", signed)
	key = write("PRIVATE KEY", check.Must(x509.MarshalPKCS8PrivateKey(private)))
	return certificate, key, check.Must(tls.LoadX509KeyPair(certificate, key))
}

func trusting(server tls.Certificate, own ...tls.Certificate) credentials.TransportCredentials {
	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	return credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: own})
}

func TestTLS(t *testing.T) {
	certificate, key, server := certify(t)
	w := start(t, "--tls-cert", certificate, "--tls-key", key)
	adds(fedtest.Drive(t, check.Must(w.tryExecutor(trusting(server)))), 1)
	check.Fails(t, check.ErrorOf(w.tryExecutor(insecure.NewCredentials())), tf.Unavailable)
}

func TestTLSAdmitsOnlyClientsOfTheAuthority(t *testing.T) {
	certificate, key, server := certify(t)
	authority, _, member := certify(t)
	_, _, stranger := certify(t)
	w := start(t, "--tls-cert", certificate, "--tls-key", key, "--tls-client-ca", authority)
	adds(fedtest.Drive(t, check.Must(w.tryExecutor(trusting(server, member)))), 1)
	check.Fails(t, check.ErrorOf(w.tryExecutor(trusting(server))), tf.Unavailable)
	check.Fails(t, check.ErrorOf(w.tryExecutor(trusting(server, stranger))), tf.Unavailable)
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	t.Parallel()
	for flag, phrase := range map[string]string{
		"--tls-key=absent": "TLS needs --tls-cert", "--memory=1GiB": "--memory needs --socket",
		"10000":                          "unexpected argument",
		"--server-device=/device:GPU:99": "cannot use device", "--socket=" + storetest.SocketPath(t): "tfplasma-test-",
	} {
		output, err := exec.CommandContext(t.Context(), program, "--port=0", flag).CombinedOutput()
		if err == nil || !strings.Contains(string(output), phrase) {
			t.Errorf("%s: got %v and %q, want a failure that says %q", flag, err, output, phrase)
		}
	}
}
