# frozen_string_literal: true

# Drives Dalli. harness/client.py describes the requests.

require 'dalli'
require 'logger'

def tls_context
  return unless ENV.key?('CACHE_AUTHORITY')

  OpenSSL::SSL::SSLContext.new.tap do |context|
    context.set_params(ca_file: ENV.fetch('CACHE_AUTHORITY'))
    next unless ENV.key?('CACHE_IDENTITY')

    identity = File.read(ENV.fetch('CACHE_IDENTITY'))
    context.add_certificate(OpenSSL::X509::Certificate.new(identity), OpenSSL::PKey.read(identity))
  end
end

Dalli.logger = Logger.new($stderr)
cache = Dalli::Client.new(
  "127.0.0.1:#{ENV.fetch('CACHE_PORT')}",
  username: ENV.fetch('CACHE_USER', nil),
  password: ENV.fetch('CACHE_PASSWORD', nil),
  ssl_context: tls_context,
  socket_timeout: 30,
  # Leaves it to the server to refuse a large value.
  value_max_bytes: 1 << 30
)

bytes = ->(text) { [text].pack('H*') }
hex = ->(value) { value ? value.unpack1('H*') : '-' }
flag = ->(result) { result ? 'true' : 'false' }
calls = {
  'set' => ->(key, value, exptime) { flag[cache.set(key, bytes[value], exptime.to_i, raw: true)] },
  'add' => ->(key, value, exptime) { flag[cache.add(key, bytes[value], exptime.to_i, raw: true)] },
  'get' => ->(key) { hex[cache.get(key)] },
  'get_many' => ->(*keys) { cache.get_multi(keys).values_at(*keys).map(&hex).join("\t") },
  'token' => ->(key) { cache.get_cas(key).last },
  'cas' => ->(key, value, token) { flag[cache.set_cas(key, bytes[value], token.to_i, 0, raw: true)] },
  'incr' => ->(key, delta) { cache.incr(key, delta.to_i) || '-' },
  'decr' => ->(key, delta) { cache.decr(key, delta.to_i) || '-' },
  'touch' => ->(key, exptime) { flag[cache.touch(key, exptime.to_i)] },
  'delete' => ->(key) { flag[cache.delete(key)] }
}

$stdout.sync = true
$stdin.each_line(chomp: true) do |line|
  name, *arguments = line.split("\t", -1)
  puts "ok\t#{calls.fetch(name).call(*arguments)}"
rescue Dalli::DalliError, OpenSSL::SSL::SSLError => e
  puts "error\t#{e.inspect}"
end
