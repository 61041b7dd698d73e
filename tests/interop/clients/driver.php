<?php

// Drives PHP's memcached extension. harness/client.py describes the requests.

declare(strict_types=1);

const ORDINARY_RESULTS = [
    Memcached::RES_SUCCESS,
    Memcached::RES_NOTFOUND,
    Memcached::RES_NOTSTORED,
    Memcached::RES_DATA_EXISTS,
];

$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, getenv('CACHE_PROTOCOL') === 'binary');
if (getenv('CACHE_USER')) {
    $cache->setSaslAuthData(getenv('CACHE_USER'), getenv('CACHE_PASSWORD'));
}
$cache->addServer('127.0.0.1', (int) getenv('CACHE_PORT'));

$hex = fn ($value) => is_string($value) ? bin2hex($value) : '-';
$number = fn ($value) => $value === false ? '-' : $value;
$calls = [
    'set' => fn ($key, $value, $exptime) => json_encode($cache->set($key, hex2bin($value), (int) $exptime)),
    'add' => fn ($key, $value, $exptime) => json_encode($cache->add($key, hex2bin($value), (int) $exptime)),
    'get' => fn ($key) => $hex($cache->get($key)),
    'get_many' => fn (...$keys) =>
        implode("\t", array_map($hex, $cache->getMulti($keys, Memcached::GET_PRESERVE_ORDER))),
    'token' => fn ($key) => $cache->get($key, null, Memcached::GET_EXTENDED)['cas'],
    'cas' => fn ($key, $value, $token) => json_encode($cache->cas($token, $key, hex2bin($value))),
    'incr' => fn ($key, $delta) => $number($cache->increment($key, (int) $delta)),
    'decr' => fn ($key, $delta) => $number($cache->decrement($key, (int) $delta)),
    'touch' => fn ($key, $exptime) => json_encode($cache->touch($key, (int) $exptime)),
    'delete' => fn ($key) => json_encode($cache->delete($key)),
];

while ($line = fgets(STDIN)) {
    $words = explode("\t", rtrim($line, "\n"));
    $result = $calls[array_shift($words)](...$words);
    $ordinary = in_array($cache->getResultCode(), ORDINARY_RESULTS, true);
    echo $ordinary ? "ok\t$result\n" : "error\t{$cache->getResultMessage()}\n";
}
