"""The tuner's settings."""

from pydantic import Field, model_validator

from schemas.settings.base import Section


class Bounds(Section):
    """The lowest and highest value of each parameter, widened to hold its configured value."""

    interaction: tuple[float, float] = (0.0, 0.8)
    """Of `retention.interaction`."""
    first_visit: tuple[float, float] = (0.0, 3.0)
    """Of `retention.first_visit`."""
    last_visit: tuple[float, float] = (0.0, 3.0)
    """Of `retention.last_visit`."""
    novelty: tuple[float, float] = (0.0, 3.0)
    """Of `retention.novelty`."""
    theta: tuple[float, float] = (0.2, 0.95)
    """Of `diversity.theta`."""

    @model_validator(mode="after")
    def _ordered(self) -> "Bounds":
        for name, (low, high) in self:
            least, most = (0, 1) if name == "theta" else (-100, 100)
            if not least <= low <= high <= most:
                raise ValueError(f"{name} must be [low, high], in order and from {least} to {most}")
        return self


class Objective(Section):
    """What a relative change in each measure is worth."""

    retention: float = Field(1.0, ge=0)
    """Next-day retention."""
    clicks: float = Field(0.1, ge=0)
    """Clicks per impression."""
    interactions: float = Field(0.02, ge=0)
    """Interactions per impression."""


class Tuning(Section):
    profiles: tuple[str, ...] = ("default",)
    """The profiles that are tuned."""
    propose_only: bool = False
    """Publish no generation until an operator approves it."""
    control_share: float = Field(0.1, ge=0.01, le=0.5)
    """The share of users who always get the configured weights."""
    explore_share: float = Field(0.3, gt=0, le=0.5)
    """The share of a day's users in the exploring arms, all together."""
    arms: int = Field(16, ge=2, le=32)
    """The number of exploring arms."""
    bounds: Bounds = Bounds()
    objective: Objective = Objective()
    guardrail: float = Field(0.01, gt=0, lt=1)
    """The share of control's click rate and of its interaction rate that deployed weights may lose."""
    harm: float = Field(0.05, gt=0, lt=1)
    """An exploring arm that clearly loses more than this share of either is withdrawn."""
    max_step: float = Field(0.25, gt=0, le=1)
    """The furthest that a deployed parameter moves in a generation, as a share of its range."""
    alpha: float = Field(0.05, gt=0, le=0.2)
    """The accepted chance of a false gain, a false withdrawal on a day, or overstepping the guardrail."""
    min_users: int = Field(1000, ge=10)
    """A day with fewer users teaches nothing."""
    user_cap: int = Field(500, ge=1)
    """A user's day is scaled down to this many impressions, so that a robot cannot decide for an arm."""
    sample: float = Field(1.0, gt=0, le=1)
    """The share of users whose rewards the tuner keeps."""
    grace: float = Field(0.01, ge=0, le=0.5)
    """How long a day stays open after its end, as a share of a day."""
    seed: int = Field(0, ge=0)
    """Of the exploring arms' draws."""

    @model_validator(mode="after")
    def _room_for_the_rest(self) -> "Tuning":
        if self.control_share + self.explore_share > 0.9:
            raise ValueError("control_share and explore_share must leave a tenth for the deployed weights")
        return self
