-- Drives the OpenResty client from inside nginx. harness/client.py describes the requests.

local cache = assert(require("nginx.memcached"):new())

local function to_hex(value)
    return value and value:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end) or "-"
end

local function from_hex(text)
    return (text:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end))
end

-- The library reports ordinary refusals and real failures alike, as a second result.
local REFUSALS = { NOT_STORED = true, NOT_FOUND = true, EXISTS = true }

local function checked(result, problem)
    assert(result or REFUSALS[problem], problem)
    return result
end

local function succeeded(...)
    return tostring(checked(...) ~= nil)
end

local calls = {
    set = function(key, value, exptime) return succeeded(cache:set(key, from_hex(value), exptime)) end,
    add = function(key, value, exptime) return succeeded(cache:add(key, from_hex(value), exptime)) end,
    cas = function(key, value, token) return succeeded(cache:cas(key, from_hex(value), token)) end,
    touch = function(key, exptime) return succeeded(cache:touch(key, exptime)) end,
    delete = function(key) return succeeded(cache:delete(key)) end,
    incr = function(key, delta) return checked(cache:incr(key, delta)) or "-" end,
    decr = function(key, delta) return checked(cache:decr(key, delta)) or "-" end,
    token = function(key) return (select(3, cache:gets(key))) end,
}

function calls.get(key)
    local value, _, problem = cache:get(key)
    assert(not problem, problem)
    return to_hex(value)
end

function calls.get_many(...)
    local found, values = assert(cache:get({ ... })), {}
    for index, key in ipairs({ ... }) do
        values[index] = to_hex(found[key] and found[key][1])
    end
    return table.concat(values, "\t")
end

ngx.req.read_body()
local words = {}
for word in (ngx.req.get_body_data() .. "\t"):gmatch("([^\t]*)\t") do
    table.insert(words, word)
end

assert(cache:connect("127.0.0.1", tonumber(ngx.var.cache_port)))
local ok, result = pcall(calls[words[1]], unpack(words, 2))
cache:set_keepalive()
ngx.say(ok and "ok" or "error", "\t", result)
