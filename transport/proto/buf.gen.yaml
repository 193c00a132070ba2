version: v2
plugins:
  - local: [go, tool, -modfile=../proto/tools.mod, protoc-gen-go]
    out: .
    opt: module=github.com/weir-limiter/weir/transport/weirv1
  - local: [go, tool, -modfile=../proto/tools.mod, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/weir-limiter/weir/transport/weirv1
  - local: [go, tool, -modfile=../proto/tools.mod, protoc-gen-go-vtproto]
    out: .
    opt:
      - module=github.com/weir-limiter/weir/transport/weirv1
      - features=marshal+unmarshal+unmarshal_unsafe+size
