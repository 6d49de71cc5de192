import pytest

from schemas.settings.connections import Kafka


@pytest.mark.parametrize(
    "given",
    [
        {
            "security.protocol": "SASL_SSL",
            "sasl.mechanisms": "PLAIN",
            "sasl.username": "a",
            "sasl.password": "pw1",
        },
        {"security": {"protocol": "sasl_ssl"}, "sasl": {"username": "a", "password": "pw1"}},
        {"security_protocol": "sasl_ssl", "sasl_username": "a", "sasl_password": "pw1"},
    ],
)
def test_librdkafka_names_are_read_however_they_are_written(given):
    kafka = Kafka.model_validate(given)
    assert (kafka.security_protocol, kafka.sasl_password.get_secret_value()) == ("sasl_ssl", "pw1")
    assert "pw1" not in repr(kafka) + kafka.model_dump_json()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"sasl.usrname": "a"}, "sasl_usrname"),
        ({"security.protocol": "sasl_ssl", "sasl.password": "pw1"}, "needs sasl.username"),
        ({"sasl.username": "a", "sasl.password": "pw1"}, "need a security.protocol"),
        ({"ssl.ca.location": "ca.pem"}, "need a security.protocol"),
        ({"heartbeat.interval.ms": 5000}, "a third"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        Kafka.model_validate(given)
    assert "pw1" not in str(raised.value)
