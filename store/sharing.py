"""What the shared tier is chosen from."""

from dataclasses import dataclass

from reflectd.store.database import Database
from reflectd.store.events import Action
from reflectd.store.standings import GROUP_IDS


@dataclass(frozen=True, slots=True)
class Contender:
    id: str
    strength: float
    mark: str


class Sharing:
    def __init__(self, database: Database) -> None:
        self._db = database

    def contenders(self, floor: float) -> list[Contender]:
        """Live lessons that are marked or at least this strong, strongest first."""
        rows = self._db.rows(
            """SELECT id, strength, mark FROM lessons WHERE status IN ('active', 'core')
               AND (strength >= ? OR mark != '') ORDER BY strength DESC, id""",
            floor,
        )
        return [Contender(*row) for row in rows]

    def useful_in(self, survivor: str, day: int) -> list[str]:
        """The projects in which the lesson had been judged useful by that day."""
        return self._db.column(
            f"""SELECT DISTINCT coalesce(canonical, owner) FROM (
                    SELECT lower(hex(project)) AS owner, min(format('%09d', day) || hex(project)) FROM events
                    WHERE lesson IN ({GROUP_IDS}) AND action = ?2 AND day <= ?3 GROUP BY conversation
                ) LEFT JOIN aliases ON project = owner WHERE owner != '' ORDER BY 1""",
            *(survivor, Action.USEFUL, day),
        )

    def marked_down_since(self, floor: float, day: int) -> list[str]:
        """Lessons under the floor that were judged not useful on that day or later."""
        return self._db.column(
            """SELECT DISTINCT survivor FROM lessons WHERE strength < ?1
               AND status NOT IN ('proposed', 'rejected', 'superseded') AND EXISTS (
                   SELECT 1 FROM events WHERE lesson = unhex(lessons.id) AND action = ?2 AND day >= ?3)""",
            *(floor, Action.NOT_USEFUL, day),
        )
