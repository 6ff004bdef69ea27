<?xml version="1.0" encoding="UTF-8"?>
<catalog xmlns="urn:oasis:names:tc:entity:xmlns:xml:catalog">
    <uri name="https://example.org/cooling-tower" uri="../cooling-tower-fan/fan.ttl"/>
    <uri name="https://example.org/cooling-tower/detectors" uri="../cooling-tower-fan/detectors.ttl"/>
</catalog>
