version: v2
lint:
  use:
    - STANDARD
  except:
    # The service is weir.v1.Limiter.
    - SERVICE_SUFFIX
breaking:
  use:
    - FILE
