"""Every route under `/api`, with the type of its reply.

A command passes one of these to `call`, and the daemon binds it to a method with `Endpoint`. mypy holds both to the
reply's type, and renaming a method cannot rename a route.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from reflectd.config.policy import PolicyValue
    from reflectd.config.replies.data import BackupJson, ExportJson, ForgottenJson, ImportJson, LossesJson, RestoredJson
    from reflectd.config.replies.devices import (
        DepartureJson,
        FormerMemberJson,
        InvitationJson,
        JoinJson,
        PeerJson,
        RevocationJson,
        RevocationPreviewJson,
        SyncResultJson,
    )
    from reflectd.config.replies.jobs import BacklogJson, ConsolidationJson, LearningJson, LifecycleJson, UnreadJson
    from reflectd.config.replies.lessons import (
        AddedLessonJson,
        CurveJson,
        DecisionJson,
        EditedLessonJson,
        LessonDetailJson,
        LessonJson,
        PageJson,
        QuestionJson,
        RatedLessonJson,
        SharedLessonJson,
        SharedTierJson,
        SimilarJson,
    )
    from reflectd.config.replies.models import EstimateJson, OfferJson, SpendingJson, TrialJson
    from reflectd.config.replies.patches import PatchDetailJson, PatchJson, ProposedPatchJson
    from reflectd.config.replies.projects import LocalProjectJson, ProjectJson, SyncedProjectJson
    from reflectd.config.replies.status import (
        BadgeJson,
        ErrorJson,
        FindingJson,
        LinksJson,
        PauseJson,
        ProcessJson,
        StatusJson,
    )
    from reflectd.config.replies.usage import ImpactJson, StatsJson

Reply = TypeVar("Reply")


class Route(str, Generic[Reply]):
    """A path below `/api/`. Its type parameter is only for mypy."""

    __slots__ = ()


PROCESS_HELLO: Route[ProcessJson] = Route("process/hello")
PROCESS_STOP: Route[ProcessJson] = Route("process/stop")

STATUS_SHOW: Route[StatusJson] = Route("status/show")

HEALTH_CHECK: Route[list[FindingJson]] = Route("health/check")
HEALTH_REBUILD: Route[int] = Route("health/rebuild")

ERRORS_LISTING: Route[list[ErrorJson]] = Route("errors/listing")
ERRORS_BADGE: Route[BadgeJson] = Route("errors/badge")
ERRORS_ACKNOWLEDGE: Route[int] = Route("errors/acknowledge")
ERRORS_APPEND: Route[ErrorJson] = Route("errors/append")

PAUSE_BEGIN: Route[PauseJson] = Route("pause/begin")
PAUSE_END: Route[PauseJson] = Route("pause/end")

UI_OPEN: Route[LinksJson] = Route("ui/open")

LESSONS_ADD: Route[AddedLessonJson] = Route("lessons/add")
LESSONS_LISTING: Route[list[LessonJson]] = Route("lessons/listing")
LESSONS_SEARCH: Route[list[LessonJson]] = Route("lessons/search")
LESSONS_SHOW: Route[LessonDetailJson] = Route("lessons/show")
LESSONS_EDIT: Route[EditedLessonJson] = Route("lessons/edit")
LESSONS_RATE: Route[RatedLessonJson] = Route("lessons/rate")
LESSONS_RESTORE: Route[LessonJson] = Route("lessons/restore")

BULK_RETIRE: Route[DecisionJson] = Route("bulk/retire")
BULK_RESTORE: Route[DecisionJson] = Route("bulk/restore")
BULK_MOVE: Route[DecisionJson] = Route("bulk/move")

REVIEW_QUEUE: Route[list[QuestionJson]] = Route("review/queue")
REVIEW_DECIDE: Route[list[LessonJson]] = Route("review/decide")
REVIEW_ANSWER: Route[DecisionJson] = Route("review/answer")
REVIEW_UNDO: Route[DecisionJson] = Route("review/undo")

SHARED_SHOW: Route[SharedTierJson] = Route("shared/show")
SHARED_STANDING: Route[SharedLessonJson] = Route("shared/standing")
SHARED_RENDER: Route[str] = Route("shared/render")
SHARED_MARK: Route[LessonJson] = Route("shared/mark")

MATCHING_SIMILAR: Route[SimilarJson] = Route("matching/similar")
MATCHING_RELOAD: Route[None] = Route("matching/reload")

IMPACT_SHOW: Route[ImpactJson] = Route("impact/show")

STATS_SHOW: Route[StatsJson] = Route("stats/show")

POLICY_SHOW: Route[dict[str, PolicyValue]] = Route("policy/show")
POLICY_CHANGE: Route[dict[str, PolicyValue]] = Route("policy/change")

PROJECTS_LISTING: Route[list[ProjectJson]] = Route("projects/listing")
PROJECTS_KEEP_LOCAL: Route[LocalProjectJson] = Route("projects/keep_local")
PROJECTS_SYNC: Route[SyncedProjectJson] = Route("projects/sync")
PROJECTS_MERGE: Route[ProjectJson] = Route("projects/merge")

DATA_DOOMED: Route[list[LessonJson]] = Route("data/doomed")
DATA_FORGET: Route[ForgottenJson] = Route("data/forget")
DATA_BACKUP: Route[BackupJson] = Route("data/backup")
DATA_LOSSES: Route[LossesJson] = Route("data/losses")
DATA_RESTORE: Route[RestoredJson] = Route("data/restore")

EXCHANGE_BRING: Route[ImportJson] = Route("exchange/bring")
EXCHANGE_TAKE: Route[ExportJson] = Route("exchange/take")

LEARNING_WAITING: Route[list[UnreadJson]] = Route("learning/waiting")
LEARNING_ESTIMATE: Route[EstimateJson] = Route("learning/estimate")
LEARNING_RUN: Route[LearningJson] = Route("learning/run")
LEARNING_EXTRACT: Route[LearningJson | None] = Route("learning/extract")
LEARNING_EXTRACT_LATER: Route[BacklogJson | None] = Route("learning/extract_later")
LEARNING_REFLECT: Route[LearningJson] = Route("learning/reflect")

LIFECYCLE_RUN: Route[LifecycleJson] = Route("lifecycle/run")

CONSOLIDATION_RUN: Route[ConsolidationJson] = Route("consolidation/run")

MODELS_SPENDING: Route[SpendingJson] = Route("models/spending")
MODELS_OFFERS: Route[list[OfferJson]] = Route("models/offers")
MODELS_INSTALLED: Route[OfferJson | None] = Route("models/installed")
MODELS_SERVED: Route[list[OfferJson]] = Route("models/served")
MODELS_NAMES: Route[list[str]] = Route("models/names")
MODELS_TRIAL: Route[TrialJson] = Route("models/trial")

PATCHES_PROPOSE: Route[ProposedPatchJson] = Route("patches/propose")
PATCHES_LISTING: Route[list[PatchJson]] = Route("patches/listing")
PATCHES_SHOW: Route[PatchDetailJson] = Route("patches/show")
PATCHES_GATE: Route[PatchDetailJson] = Route("patches/gate")
PATCHES_APPROVE: Route[PatchDetailJson] = Route("patches/approve")
PATCHES_REJECT: Route[PatchDetailJson] = Route("patches/reject")
PATCHES_ROLLBACK: Route[PatchDetailJson] = Route("patches/rollback")

DEVICES_INVITE: Route[InvitationJson] = Route("devices/invite")
DEVICES_JOIN: Route[JoinJson] = Route("devices/join")
DEVICES_PEERS: Route[list[PeerJson]] = Route("devices/peers")
DEVICES_REVOKED: Route[list[FormerMemberJson]] = Route("devices/revoked")
DEVICES_SYNC: Route[list[SyncResultJson]] = Route("devices/sync")
DEVICES_FIND: Route[RevocationPreviewJson] = Route("devices/find")
DEVICES_REVOKE: Route[RevocationJson] = Route("devices/revoke")
DEVICES_LEAVE: Route[DepartureJson] = Route("devices/leave")

# Served only on the dashboard's port.
BROWSE_LESSONS: Route[PageJson] = Route("browse/lessons")
BROWSE_CURVE: Route[CurveJson] = Route("browse/curve")
