-- wrk script: POST prepared bodies in rotation, count answers that are not 200, and end with a JSON line.
-- Its argument is a file of bodies, each after a line that gives its length in bytes.
-- Its first line of output says that the load is about to begin.

local threads = {}
local requests = {}
local last = 0
refused = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for length in file:lines() do
    table.insert(requests, wrk.format("POST", nil, nil, file:read(tonumber(length))))
  end
  file:close()
  print("loaded")
  io.stdout:flush()
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function response(status)
  if status ~= 200 then refused = refused + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do failed = failed + thread:get("refused") end
  print(string.format(
    '{"requests": %d, "seconds": %f, "failed": %d, "p50_us": %d, "p99_us": %d}',
    summary.requests, summary.duration / 1e6, failed, latency:percentile(50), latency:percentile(99)
  ))
end
