// Drives memjs. harness/client.py describes the requests.

const { createInterface } = require("node:readline");
const { Client } = require("memjs");

const cache = Client.create(`127.0.0.1:${process.env.CACHE_PORT}`, {
	username: process.env.CACHE_USER,
	password: process.env.CACHE_PASSWORD,
	timeout: 30,
	conntimeout: 30,
	logger: { log: console.error },
});

const store = (name) => (key, value, exptime) =>
	cache[name](key, Buffer.from(value, "hex"), { expires: Number(exptime) });
const count = (name) => async (key, delta) =>
	(await cache[name](key, Number(delta), {})).value;

const calls = {
	set: store("set"),
	add: store("add"),
	get: async (key) => (await cache.get(key)).value?.toString("hex") ?? "-",
	incr: count("increment"),
	decr: count("decrement"),
	touch: (key, exptime) => cache.touch(key, Number(exptime)),
	delete: (key) => cache.delete(key),
};

async function main() {
	for await (const line of createInterface({ input: process.stdin })) {
		const [name, ...words] = line.split("\t");
		try {
			console.log(`ok\t${await calls[name](...words)}`);
		} catch (error) {
			console.log(`error\t${error.message}`);
		}
	}
	cache.close();
}

main();
