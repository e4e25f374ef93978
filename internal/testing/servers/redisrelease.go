package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// RedisRelease is a build of Redis, Valkey or Kvrocks, as conda-forge names it.
type RedisRelease string

// The releases that the tests run against. .ci/run installs each one that is named here.
const (
	SystemRedis RedisRelease = "" // the redis-server on the PATH; Debian 12 has 7.0
	Redis6      RedisRelease = "redis-server==6.2.6"
	Redis8      RedisRelease = "redis-server==8.8.0"
	Valkey      RedisRelease = "valkey-server==9.0.3"
	// kvrocks takes other arguments: see [Kvrocks].
	kvrocks RedisRelease = "kvrocks==2.14.0"
)

func (r RedisRelease) String() string {
	if r == SystemRedis {
		return "redis-server"
	}
	return strings.Replace(string(r), "==", "-", 1)
}

func (r RedisRelease) tool() (tool, error) {
	if r == SystemRedis {
		return tool{"redis-server", "redis-server"}, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return tool{}, err
	}
	name, _, _ := strings.Cut(string(r), "==")
	prefix := filepath.Join(cache, "delayd", r.String())
	program := filepath.Join(prefix, "bin", name)
	if _, err := os.Stat(program); err != nil {
		return tool{}, fmt.Errorf("%w; install it: micromamba create --yes --prefix %s --channel conda-forge %s", err, prefix, string(r))
	}
	return tool{program: program}, nil
}
